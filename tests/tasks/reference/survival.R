# Writes survival.csv and survival.json into the current folder: simulated rows with tied times, tied scores and a
# competing event, and what R's survival and riskRegression make of them.
suppressMessages({library(survival); library(riskRegression); library(jsonlite)})
set.seed(1)
n <- 300
risk <- rnorm(n)
ends <- cbind(rexp(n, 0.5), rexp(n, 0.4 * exp(risk)), rexp(n, 0.2))
score <- function(noise) round(plogis(risk - 0.7 + rnorm(n, 0, noise)), 2)
d <- data.frame(time = ceiling(10 * apply(ends, 1, min)), cause = apply(ends, 1, which.min) - 1, a = score(0.5), b = score(1),
                w = sample(c(1, 2, 5), n, TRUE), site = sample(60, n, TRUE))
d$event <- as.integer(d$cause == 1)
write.csv(d, "survival.csv", row.names = FALSE)

horizon <- 12
pair <- function(value, se) c(value, se)
at_horizon <- function(status) {
  s <- Score(list(a = d$a, b = d$b), Hist(time, status) ~ 1, cbind(d, status), times = horizon, cause = 1, null.model = FALSE)
  list(roc_auc = with(s$AUC$score, pair(AUC[1], se[1])), brier = with(s$Brier$score, pair(Brier[1], se[1])),
       differences = list(roc_auc = with(s$AUC$contrasts, pair(-delta.AUC, se)), brier = with(s$Brier$contrasts, pair(-delta.Brier, se))))
}
of <- function(found) pair(found$concordance, sqrt(found$var))
y <- Surv(d$time, d$event)
incidence <- summary(survfit(Surv(time, factor(cause)) ~ 1, d), times = horizon)$pstate[, 2]
write_json(list(
  plain = c(at_horizon(d$event), list(c_index = of(concordance(y ~ a, d, reverse = TRUE)),
            c_index_ipcw = of(concordance(y ~ a, d, reverse = TRUE, timewt = "n/G2", ymax = horizon)))),
  competing = at_horizon(d$cause),
  weighted = list(c_index = of(concordance(y ~ a, d, reverse = TRUE, weights = w))),
  grouped = list(c_index = of(concordance(y ~ a, d, reverse = TRUE, cluster = site))),
  incidence = incidence
), "survival.json", auto_unbox = TRUE, digits = 12, pretty = TRUE)
