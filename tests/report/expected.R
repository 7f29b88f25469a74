# Prints the values that test_stats.py expects. Run with: Rscript tests/report/expected.R
library(survival)
options(digits = 10)

# A synthetic follow-up table, with ties among events and between events and censorings.
time <- c(2, 3, 3, 3, 5, 5, 6, 8, 8, 8, 9, 12, 12, 15, 0, 1, 1, 2, 2, 3, 3, 5, 5, 5, 8, 9, 12)
event <- c(0, 1, 1, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0, 1, 1, 0)
group <- rep(0:1, c(14, 13))
rank <- survdiff(Surv(time, event) ~ group)
cat("log-rank", rank$chisq, pchisq(rank$chisq, 1, lower.tail = FALSE), "\n")
fit <- summary(coxph(Surv(time, event) ~ group, ties = "efron"))
cat("cox", fit$conf.int[c(1, 3, 4)], fit$coefficients[5], "\n")
curve <- survfit(Surv(time[group == 1], event[group == 1]) ~ 1)
cat("curve", curve$surv, "median", summary(curve)$table["median"], "\n")
cat("median on a plateau", summary(survfit(Surv(c(1, 2, 4, 7), rep(1, 4)) ~ 1))$table["median"], "\n")
cat("median on a last plateau",
    summary(survfit(Surv(c(1, 2, 4, 7), c(1, 1, 0, 0)) ~ 1))$table["median"], "\n")

for (counts in list(c(50, 9, 11, 221), c(10, 11, 12, 12), c(20, 14, 9, 31, 17, 17), c(1, 7, 6, 2),
                    c(3, 1, 0, 6, 4, 4, 1, 9), c(4, 4, 4, 4))) {
  table <- matrix(counts, ncol = 2, byrow = TRUE)
  chi <- suppressWarnings(chisq.test(table))
  cat(counts, ":", chi$statistic, chi$p.value, fisher.test(table)$p.value, "\n")
}
cat("3 x 3", fisher.test(matrix(c(3, 1, 0, 2, 4, 1, 1, 2, 5), 3))$p.value, "\n")

# Two scores and a second covariate for the same patients, with ties.
i <- seq_along(time)
first <- (i * 7) %% 5 + 2 * group
second <- (i * 11) %% 7 - time / 3
site <- i %% 3
for (found in list(concordance(Surv(time, event) ~ first, reverse = TRUE),
                   concordance(Surv(time, event) ~ first + strata(site), reverse = TRUE),
                   concordance(Surv(time, event) ~ first, reverse = TRUE, cluster = (i - 1) %/% 2)))
  cat("C-index", found$concordance, sqrt(found$var), "\n")
both <- concordance(coxph(Surv(time, event) ~ first), coxph(Surv(time, event) ~ second))
difference <- sum(c(1, -1) * coef(both))
cat("paired C", difference, 2 * pnorm(-abs(difference) / sqrt(sum(vcov(both) * c(1, -1, -1, 1)))), "\n")
fit <- summary(coxph(Surv(time, event) ~ first + second + group))
for (row in 1:3) cat("adjusted cox", fit$conf.int[row, c(1, 3, 4)], fit$coefficients[row, 5], "\n")
cat("band", curve$lower[c(1, 4, 8)], curve$upper[c(1, 4, 8)], "\n")
test <- cor.test(first, time)
cat("pearson", test$estimate, test$conf.int, test$p.value, "\n")
test <- cor.test(first, time, method = "spearman", exact = FALSE)
cat("spearman", test$estimate, test$p.value, "\n")
cat("within sites", cor(resid(lm(first ~ factor(site))), resid(lm(time ~ factor(site)))), "\n")
cat("holm", p.adjust(c(0.04, 0.001, 0.6, 0.03, 0.03, 0.7)), "\n")

suppressMessages(library(pROC))  # 1.18.0
curves <- lapply(list(first, second), function(x) roc(group, x, direction = "<", quiet = TRUE))
cat("AUC", auc(curves[[1]]), sqrt(var(curves[[1]])), "\n")
test <- roc.test(curves[[1]], curves[[2]], paired = TRUE)
cat("DeLong", test$conf.int, test$p.value, "\n")
set.seed(1)
j <- 1:200
wide <- roc(j %% 2, j %% 2 + qnorm(((j * 37) %% 101 + 1) / 102), direction = "<", quiet = TRUE)
cat("ROC band", ci.se(wide, c(0.9, 0.7, 0.4), boot.n = 4000, progress = "none")[, c(1, 3)], "\n")
