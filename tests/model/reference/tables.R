# Makes tables.json with R's glm, survey and sandwich: Rscript tables.R FOLDER_OF_PUBLIC_TABLES
suppressMessages({library(splines); library(survey); library(sandwich); library(jsonlite)})
folder <- commandArgs(TRUE)[1]
exact <- glm.control(1e-14, 100)
read <- function(name) {
  rows <- read.csv(file.path(folder, name), na.strings = "")
  for (column in names(rows)) if (is.character(rows[[column]])) rows[[column]] <- factor(rows[[column]])
  rows
}
figures <- function(fit, covariance = vcov(fit), df = Inf) {
  errors <- sqrt(diag(covariance))
  list(estimate = unname(coef(fit)), std_error = unname(errors),
       p_value = unname(2 * pt(-abs(coef(fit) / errors), df)))
}
plain <- function(file, formula) {
  rows <- read(file)
  fit <- glm(as.formula(gsub("C(", "factor(", formula, fixed = TRUE)), binomial, rows, control = exact)
  dropped <- drop1(fit, test = "LRT")[-1, ]
  score <- predict(fit, rows[1:3, ], se.fit = TRUE)
  list(file = file, options = list(formula = formula), coefficients = figures(fit),
       tests = list(df = I(dropped$Df), likelihood_ratio = I(dropped$LRT), lr_p_value = I(dropped$`Pr(>Chi)`)),
       gain = fit$null.deviance - fit$deviance,
       low = unname(plogis(score$fit - qnorm(0.975) * score$se.fit)),
       high = unname(plogis(score$fit + qnorm(0.975) * score$se.fit)))
}
surveyed <- function(formula, ids, layers, ...) {
  design <- svydesign(ids, strata = layers, weights = ~perweight, data = read("nhis.csv"), nest = TRUE)
  fit <- svyglm(as.formula(gsub("C(", "factor(", formula, fixed = TRUE)), design, family = quasibinomial, control = exact)
  test <- regTermTest(fit, ~ factor(hlth), df = degf(design))
  list(file = "nhis.csv", coefficients = figures(fit, df = degf(design)),
       options = list(formula = formula, weight_column = "perweight", weight_kind = "sampling", ...),
       last_test = list(wald = test$Ftest[1] * test$df, p_value = test$p[1]))
}
clustered <- function(formula) {
  rows <- read("respiratory.csv")
  fit <- glm(as.formula(formula), binomial, rows, control = exact)
  list(file = "respiratory.csv", options = list(formula = formula, positive_label = "poor"),
       coefficients = figures(fit, vcovCL(fit, rows$subject, type = "HC0"), 110))
}
cases <- list(
  plain("admissions.csv", "admit ~ log(gre) + gpa * C(rank)"),
  plain("admissions.csv", "admit ~ gre + gpa:C(rank)"),
  plain("admissions.csv", "admit ~ C(rank) + gpa + offset(log(gre)) - 1"),
  plain("admissions.csv", "admit ~ poly(gre, 3) + offset(gpa / 2)"),
  plain("saheart.csv", "chd ~ ns(sbp, 4) + ns(age, 3) * famhist + sqrt(tobacco) + log1p(alcohol)"),
  plain("saheart.csv", "chd ~ (ldl + age + famhist)^2 - ldl:age + I((obesity - 25)^2 / 10)"),
  plain("default.csv", "default ~ student + balance + income"),
  plain("titanic.csv", "Survived ~ Sex * C(Pclass) * SibSp + log1p(Fare)"),
  plain("titanic.csv", "Survived ~ Sex:C(Pclass) + Parch - 1"),
  plain("titanic.csv", "Survived ~ Sex + Sex:C(Pclass)"),
  plain("telco.csv", "Churn ~ Contract * poly(tenure, 2) + InternetService:MonthlyCharges"),
  surveyed("hi ~ age + nwhite + C(hlth)", ~1, ~yedu, strata = "yedu"),
  surveyed("hi ~ log(inc) * fml + C(hlth)", ~age, ~empl, strata = "empl", group = "age"),
  clustered("status ~ treatment * month + age")
)
write(toJSON(cases, digits = 10, auto_unbox = TRUE), "tables.json")
