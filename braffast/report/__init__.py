"""Pages, maps and figures. No statistic is computed here."""
