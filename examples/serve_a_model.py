"""Save a model once, load it in the serving process, and answer JSON requests with it."""

import json

import numpy as np

from kernelsvm import SVC, load_model, save_model

# Training. The file is plain data: unlike a pickle, loading it runs no code.
X = np.random.default_rng(0).normal(size=(500, 2))
y = np.where(np.hypot(*X.T) < 1.2, "inside", "outside")
save_model(SVC(C=10, probability=True, random_state=0).fit(X, y), "rings.model")

# Serving. Load once, at start-up. Any number of threads may then share the model.
model = load_model("rings.model")


def answer(request):
    """Turn a request's body into a status and a response's body. Call this from any web framework."""
    try:
        rows = json.loads(request)
        labels, probabilities = model.predict(rows), model.predict_proba(rows)
    except (ValueError, TypeError) as error:
        return 400, json.dumps({"error": str(error)})
    return 200, json.dumps({"labels": labels.tolist(), "probabilities": probabilities.round(3).tolist()})


for request in "[[0.1, -0.3], [2.0, 1.5]]", "[[1, 2, 3]]":
    print(*answer(request))
