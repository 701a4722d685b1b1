# %% imports
import optuna

optuna.logging.set_verbosity(optuna.logging.WARNING)

# %% search
study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(lambda trial: (trial.suggest_float("x", -10, 10) - 2) ** 2, n_trials=200)

# %% show
print(round(study.best_params["x"], 3))
