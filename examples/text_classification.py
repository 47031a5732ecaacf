"""Classify text from sparse word counts. The messages are generated, so nothing is downloaded."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from kernelsvm import SVC, KernelSearchCV

TOPICS = {
    "cooking": ["oven", "flour", "simmer", "garlic", "butter", "knife", "recipe", "salt", "pan"],
    "sailing": ["mast", "harbour", "tide", "anchor", "keel", "wind", "rope", "salt", "deck"],
    "music": ["chord", "tempo", "violin", "chorus", "melody", "wind", "drum", "deck", "pan"],
}
FILLER = [f"word{number}" for number in range(5000)]

rng = np.random.default_rng(0)
labels = rng.choice(list(TOPICS), 900)
texts = [" ".join([*rng.choice(TOPICS[label], 3), *rng.choice(FILLER, 20)]) for label in labels]

# The vectoriser gives a sparse matrix, and it stays sparse throughout.
vectoriser, search = TfidfVectorizer(), KernelSearchCV(SVC(kernel="linear"))
model = make_pipeline(vectoriser, search).fit(texts[:600], labels[:600])
print(f"{len(vectoriser.vocabulary_):,} features, best {search.best_params_}")
print(f"Accuracy on new messages: {model.score(texts[600:], labels[600:]):.3f}")
print(model.predict(["drop the anchor before the tide turns"])[0])

# A linear model has a weight for each word and each pair of classes. The first row favours the first class.
weights, words = search.best_estimator_.coef_.toarray()[0], vectoriser.get_feature_names_out()
print(f"Most like {search.classes_[0]}, against {search.classes_[1]}:", *words[np.argsort(-weights)[:5]])
