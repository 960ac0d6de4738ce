# The maximised log-likelihood of a linear mixed model.
#
#     Rscript lme4.R FILE FORMULA
suppressPackageStartupMessages(library(lme4))

arguments <- commandArgs(trailingOnly = TRUE)
fit <- lmer(as.formula(arguments[2]), read.csv(arguments[1]), REML = FALSE)
cat(sprintf('\n{"llf": %.6f, "versions": "R %s, lme4 %s"}\n', logLik(fit), getRversion(), packageVersion("lme4")))
