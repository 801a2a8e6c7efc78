"""Corrects an estimate by the ratings that a customer has given, with no retraining. Ratings run from 0 to 1."""

import numpy as np

from meterlens_recommender.ml.trees import Trees, chunks, logit, sigmoid

# Stored trees find their inputs by position, so this order is part of the model format.
INPUTS = (
    "estimate",
    "offer_mean",
    "shift",
    "standardised_shift",
    "ratings",
    "surplus",
    "ratio_to_expected",
    "middling",
    "middling_share",
    "top_share",
)
SMOOTHING = 0.5  # added to the terms of a ratio, so that it is steady for a customer with few ratings
START_SHARE = 0.5  # of the Gaussian shift, so that a rating counts even where the trees learnt nothing
MIN_SLOPE = 0.1  # of the logistic curve, so that a shift stays modest on the logit scale near 0 and 1


def gaussian_shifts(covariance: np.ndarray, estimates: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute how far each rating moves each estimate, as customers × ratings × offers, and the offers so rated.

    It is the conditional mean of Gaussian residuals with this covariance between offers. `known` is NaN where unrated.
    Customers with fewer ratings than the others are padded with shifts of zero.
    """
    is_unrated = np.isnan(known)
    counts = known.shape[1] - is_unrated.sum(axis=1, keepdims=True)
    rated = is_unrated.argsort(axis=1, kind="stable")[:, : counts.max()]
    is_real = np.arange(rated.shape[1]) < counts
    among_rated = covariance[rated[:, :, None], rated[:, None]]
    systems = np.where(is_real[:, :, None] & is_real[:, None], among_rated, np.eye(rated.shape[1]))
    residuals = np.where(is_real, (known - estimates)[np.arange(len(known))[:, None], rated], 0)
    return covariance.T[rated] * np.linalg.solve(systems, residuals[:, :, None]), rated


def correction_inputs(covariance: np.ndarray, base: np.ndarray, estimates: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Compute customers × offers × INPUTS: the estimate, its Gaussian shift, and the customer's habits as a rater."""
    rated = ~np.isnan(known)
    given = np.where(rated, known, 0)
    total = given.sum(axis=1, keepdims=True)
    expected = (estimates * rated).sum(axis=1, keepdims=True)
    middling = (given * (1 - given)).sum(axis=1, keepdims=True)
    shifts = np.zeros(estimates.shape)
    for rows in chunks(rated.any(axis=1)):
        shifts[rows] = gaussian_shifts(covariance, estimates[rows], known[rows])[0].sum(axis=1)
    values = {
        "estimate": estimates,
        "offer_mean": base,
        "shift": shifts,
        "standardised_shift": shifts / np.sqrt(covariance.diagonal()),
        "ratings": rated.sum(axis=1, keepdims=True),
        "surplus": total - expected,
        "ratio_to_expected": (total + SMOOTHING) / (expected + SMOOTHING),
        "middling": middling,
        "middling_share": middling / (total + SMOOTHING),
        "top_share": (total - middling) / (total + SMOOTHING),
    }
    inputs = np.empty((*estimates.shape, len(INPUTS)), np.float32)
    for position, name in enumerate(INPUTS):
        inputs[..., position] = values[name]
    return inputs


def correct(
    trees: Trees, covariance: np.ndarray, base: np.ndarray, estimates: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Correct customers × offers, for customers who have each rated something. `known` is NaN where they have not."""
    inputs = correction_inputs(covariance, base, estimates, known)
    return sigmoid(starting_logit(inputs) + trees.sums(inputs.reshape(-1, len(INPUTS))).reshape(estimates.shape))


def starting_logit(inputs: np.ndarray) -> np.ndarray:
    """Compute the logit that the trees add to: the estimate, moved by a share of its Gaussian shift."""
    estimate = inputs[..., INPUTS.index("estimate")]
    shift = inputs[..., INPUTS.index("shift")]
    return logit(estimate) + START_SHARE * shift / (estimate * (1 - estimate)).clip(MIN_SLOPE)
