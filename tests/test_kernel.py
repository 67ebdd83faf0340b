"""The kernel against its reference, on arbitrary tables: sections, weights, absent cells, three outcomes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import speedirt as si
from reference import kernel as reference
from speedirt import _core

STEP = 1e-20j  # the complex step gives exact first derivatives


def make_random_section(rng, items, outcomes, T, onset):
    """S speed and T ability nodes; K item parameters, R traits and D population parameters."""
    count, S = len(items), rng.choice([1, 2, 5, 11])
    K, R, D = rng.integers(4), rng.integers(3), rng.integers(1, 4)
    S = 1 if onset == "never" else S
    first = rng.integers({"any": 0, "late": max(count - 3, 0), "never": count}[onset], count + 1, S)
    is_speeded = np.arange(count) >= first[:, None]

    def draw_table():
        return rng.dirichlet(np.full(outcomes, 3.0), (count, T)).transpose(0, 2, 1) * 0.98 + 0.01

    return {
        "items": items,
        "worked": draw_table(),
        "rushed": draw_table(),
        "first_rushed": first,
        "reach": np.where(is_speeded, rng.choice([0, 0.2, 0.7, 0.999], (S, count)), 1),
        "weight": rng.dirichlet(np.ones(S * T)).reshape(S, T),
        "worked_slope": rng.normal(0, 0.1, (count, outcomes, K, T)),
        "rushed_slope": rng.normal(0, 0.1, (count, outcomes, K, T)),
        "reach_own": rng.normal(0, 0.3, (S, count, K)) * is_speeded[..., None],
        "reach_trait": rng.normal(0, 0.3, (S, count, R)) * is_speeded[..., None],
        "trait_slope": rng.normal(size=(S, R, D)),
        "log_weight_slope": rng.normal(size=(S, D, T)),
        "functions": rng.normal(size=(S, 2)),
    }


def make_random_case(seed, examinees, lengths, outcomes=2, absent=0.0, onset="any"):
    rng = np.random.default_rng(seed)
    T = rng.choice([16, 32])
    columns = np.split(rng.permutation(sum(lengths)), np.cumsum(lengths)[:-1])
    codes = rng.integers(outcomes, size=(examinees, sum(lengths)), dtype=np.uint8)
    codes[rng.random(codes.shape) < absent] = reference.ABSENT
    sections = [make_random_section(rng, items, outcomes, T, onset) for items in columns]
    return codes, rng.uniform(0.2, 3, examinees), sections, rng.normal(size=(2, T))


CASES = st.builds(
    make_random_case,
    st.integers(0, 10**6),
    st.integers(1, 25),
    st.lists(st.integers(1, 13), min_size=1, max_size=3),
    st.sampled_from([2, 3]),
    st.sampled_from([0.0, 0.3]),
    st.sampled_from(["any", "late", "never"]),
)


@pytest.fixture(scope="module", params=si.simd_levels(), autouse=True)
def _set_simd_level(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPEEDIRT_SIMD", request.param)
        assert si.simd_level() == request.param
        yield


@given(CASES, st.booleans())
def test_likelihood_and_posterior_means(case, use_double):
    codes, _, sections, ability_functions = case
    result = _core._kernel(*case, use_double, 1)
    tolerance = 1e-11 if use_double else 2e-5
    assert_allclose(
        result["loglik"][result["pattern"]], reference.compute_loglik(sections, codes), atol=tolerance
    )
    means = result["means"].reshape(len(result["loglik"]), -1)[result["pattern"]]
    assert_allclose(means, reference.compute_means(sections, codes, ability_functions), atol=tolerance)


@given(CASES, st.booleans())
def test_adjoint_is_the_gradient_by_each_table(case, use_double):
    codes, weights, sections, _ = case
    rng = np.random.default_rng(0)
    for k, adjoint in enumerate(_core._kernel(*case, use_double, 1)["adjoint"]):
        for name, gradient in adjoint.items():
            direction = rng.normal(size=sections[k][name].shape)
            if name == "reach":
                direction *= sections[k]["reach"] < 1
            change = direction * sections[k]["weight"] if name == "weight" else direction
            changed = list(sections)
            changed[k] = sections[k] | {name: sections[k][name] + STEP * change}
            expected = weights @ reference.compute_loglik(changed, codes).imag / STEP.imag
            assert gradient @ direction.ravel() == pytest.approx(expected, abs=1e-9 if use_double else 1e-3)


@settings(max_examples=25)
@given(CASES, st.booleans())
def test_information_matches_the_second_derivative(case, use_double):
    check_information(case, use_double)


@pytest.mark.parametrize("onset", ["late", "never"])
@pytest.mark.parametrize(("outcomes", "absent"), [(2, 0.0), (3, 0.2)])
def test_information_with_unspeeded_item_blocks(outcomes, absent, onset):
    case = make_random_case(8, 500, [17], outcomes, absent, onset)
    assert case[2][0]["reach_own"].shape[2] > 1  # parameters of an item
    check_information(case, use_double=False)


def check_information(case, use_double):
    codes, weights, sections, _ = case
    result = _core._kernel(*case, use_double, 1)

    def compute_score(point, direction):
        return (
            reference.compute_loglik(reference.perturb_tables(sections, point + STEP * direction), codes).imag
            / STEP.imag
        )

    u, v = np.random.default_rng(0).normal(size=(2, len(result["outer"])))
    outer = weights @ (compute_score(0 * u, u) * compute_score(0 * u, v))
    second_derivative = weights @ (compute_score(1e-6 * u, v) - compute_score(-1e-6 * u, v)) / 2e-6
    tolerance = {"rel": 1e-6, "abs": 1e-6} if use_double else {"rel": 1e-4, "abs": 2e-3}
    assert u @ result["outer"] @ v == pytest.approx(outer, **tolerance)
    assert u @ (result["second"] - result["outer"]) @ v == pytest.approx(second_derivative, **tolerance)


def test_many_batches_match_the_reference_at_every_thread_count():
    case = make_random_case(1, 3000, [14, 6], outcomes=3, absent=0.1)
    serial = _core._kernel(*case, False, 1)
    assert_allclose(
        serial["loglik"][serial["pattern"]], reference.compute_loglik(case[2], case[0]), atol=2e-5
    )
    for threads in (2, 5):
        parallel = _core._kernel(*case, False, threads)
        for name in ("loglik", "outer", "second", "means"):
            assert_array_equal(parallel[name], serial[name])
        for name in serial["adjoint"][0]:
            assert_array_equal(parallel["adjoint"][0][name], serial["adjoint"][0][name])


@pytest.mark.parametrize("items", [150, 400, 2500])
def test_long_tests_do_not_underflow(items):
    case = codes, _, (section,), _ = make_random_case(2, 3, [items])
    logs = np.log(section["weight"]) + np.log(reference.compute_response_probabilities(section, codes)).sum(1)
    section |= {name: section[name][:, :, :0] for name in ("worked_slope", "rushed_slope", "reach_own")}
    result = _core._kernel(*case, False, 1)
    assert_allclose(
        result["loglik"][result["pattern"]], np.logaddexp.reduce(logs.reshape(3, -1), 1), atol=1e-4
    )
    assert result["adjoint"][0]["weight"].sum() == pytest.approx(case[1].sum(), rel=1e-5)
