"""Data for the benchmarks: drawn at random, or made from scikit-learn's digits or photographs."""

from functools import partial

import numpy as np
import scipy.sparse as sp
from sklearn.datasets import load_digits, load_sample_images
from sklearn.feature_extraction.image import extract_patches_2d
from sklearn.preprocessing import PolynomialFeatures, normalize, scale


def views(n, d=100, e=20, seed=0):
    """Noisy labels, and a privileged view that knows how hard each row is."""
    rng = np.random.default_rng(seed)
    X, Z = rng.standard_normal((n, d)), rng.standard_normal((n, e))
    score = X @ rng.standard_normal(d) / np.sqrt(d)
    noise = 0.5 * rng.standard_normal(n)
    y = np.where(score + noise > 0, 1.0, -1.0)
    Z[:, 0] = np.maximum(0, 1 - 2 * y * score) + 0.1 * Z[:, 0]
    Z[:, 1] = score + noise + 0.5 * Z[:, 1]
    return X, y, Z


class Random:
    """Independent columns, which is the best case for a first-order peer."""

    views = staticmethod(views)

    @staticmethod
    def classes(n, d):
        rng = np.random.default_rng(0)
        X = rng.standard_normal((n, d))
        return X, np.argmax(X @ rng.standard_normal((d, 10)) / 3 + rng.gumbel(size=(n, 10)), axis=1)

    @staticmethod
    def sparse(n, d):
        rng = np.random.default_rng(0)
        X = sp.csr_array(normalize(sp.random_array((n, d), density=40 / d, rng=rng, format="csr")))
        return X, np.sign(X @ rng.standard_normal(d) + 0.3 * rng.standard_normal(n))

    @staticmethod
    def graph(order):
        edges = np.triu(np.random.default_rng(0).random((order, order)) < 0.3, 1)
        return 1.0 * (edges | edges.T)


class Digits:
    """Images of digits, repeated as need be, each time with fresh noise."""

    @staticmethod
    def _images(n, noise=3.0):
        rng, (images, digits) = np.random.default_rng(7), load_digits(return_X_y=True)
        rows = rng.permutation(max(n, len(images)))[:n] % len(images)
        return images[rows] + noise * rng.standard_normal((n, 64)), digits[rows], images[rows]

    @classmethod
    def classes(cls, n, d):
        """The first columns are pixels, and any others are products of neighboring pixels."""
        noisy, digits, _ = cls._images(n)
        return scale(np.hstack([noisy, noisy[:, 1:] * noisy[:, :-1]])[:, :d]), digits

    @classmethod
    def views(cls, n, d=100, e=20):
        """Odd against even. Z holds the clean pixels that vary most."""
        (X, digits), clean = cls.classes(n, d), cls._images(n)[2]
        return X, 2.0 * (digits % 2) - 1, scale(clean[:, np.argsort(-clean.var(axis=0))[:e]])

    @classmethod
    def sparse(cls, n, d):
        """One column for each common set of up to three pixels that are black together."""
        noisy, digits, _ = cls._images(n)
        sets = PolynomialFeatures(3, interaction_only=True)
        X = sp.csr_array(sets.fit_transform(sp.csr_array(1.0 * (noisy > 15))))
        X = sp.csr_array(normalize(X[:, np.argsort(-X.sum(axis=0), kind="stable")[:d]]))
        return X.sorted_indices(), 2.0 * (digits % 2) - 1

    @classmethod
    def graph(cls, order):
        return np.abs(np.corrcoef(cls._images(order)[2])) * (1 - np.eye(order))


class Photos:
    """Patches of scikit-learn's two photographs. They are held out: tune nothing on them."""

    @staticmethod
    def _patches(n):
        """The color pixels of a square of side 10, and of the square to its right."""
        cut = partial(extract_patches_2d, patch_size=(10, 20), max_patches=n, random_state=0)
        patches = np.vstack([cut(photo) for photo in load_sample_images().images])
        patches = np.random.default_rng(0).permutation(patches)[:n]
        return (half.transpose(0, 2, 1, 3).reshape(n, 100, 3) for half in np.split(patches, 2, 2))

    @classmethod
    def classes(cls, n, d):
        """Gray pixels, nearest first, and the decile of the brightness on their right."""
        left, right = (half.mean(axis=2) for half in cls._patches(n))
        return scale(left[:, ::-1][:, :d]), np.argsort(np.argsort(right.mean(axis=1))) * 10 // n

    @classmethod
    def views(cls, n, d=100, e=20):
        """Whether the next column is brighter than the square. Z holds pixels on the right."""
        left, right = (half.mean(axis=2) for half in cls._patches(n))
        y = np.where(right[:, :10].mean(axis=1) > left.mean(axis=1), 1.0, -1.0)
        return cls.classes(n, d)[0], y, scale(right[:, :e])

    @classmethod
    def sparse(cls, n, d):
        """One column counts each of the commonest colors."""
        colors = next(cls._patches(n)) @ [1 << 16, 1 << 8, 1]
        words = np.unique(colors.ravel(), return_inverse=True)[1]
        X = sp.csr_array((np.ones(100 * n), (np.arange(n).repeat(100), words)))
        X = sp.csr_array(normalize(X[:, np.argsort(-X.sum(axis=0), kind="stable")[:d]]))
        return X.sorted_indices(), cls.views(n)[1]

    @classmethod
    def graph(cls, order):
        return np.abs(np.corrcoef(cls.views(order)[0])) * (1 - np.eye(order))
