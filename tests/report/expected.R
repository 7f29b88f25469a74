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
