import os

# The tests, and the manual's code that they run, send nothing anywhere. MLflow logs to the working folder.
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true", ORT_DISABLE_TELEMETRY="1")
os.environ.update(MLFLOW_TRACKING_URI="mlruns", MLFLOW_ALLOW_FILE_STORE="true")
