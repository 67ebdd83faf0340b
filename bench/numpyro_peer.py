"""The LHL-3PL with its two-layer priors in NumPyro: the full model, with non-centred examinee traits."""

import os
from time import process_time

import numpy as np
from numpy.typing import NDArray

Draws = dict[str, NDArray[np.float64]]


def sample(responses: NDArray[np.uint8], seed: int, warmup: int, draws: int) -> tuple[float, Draws]:
    """The CPU seconds of the draws alone, with no warm-up or compilation, and one chain of them."""
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    import jax
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist
    from numpyro.infer import NUTS, init_to_value

    examinee_count, item_count = responses.shape
    is_correct = jnp.asarray(responses == 1)

    def sample_hierarchical(name: str) -> jax.Array:
        mean = numpyro.sample(f"{name}_mean", dist.Normal())
        variance = numpyro.sample(f"{name}_var", dist.InverseGamma(3, 3))
        return numpyro.sample(name, dist.Normal(mean, jnp.sqrt(variance)).expand([item_count]))

    def define_model() -> None:
        b, a, c = (
            sample_hierarchical("difficulty"),
            jnp.exp(sample_hierarchical("log_discrimination")),
            jax.nn.sigmoid(sample_hierarchical("logit_guessing")),
        )
        mean = numpyro.sample("tau_mean", dist.Normal())
        variance = numpyro.sample("tau_var", dist.InverseGamma(3, 3))
        correlation = numpyro.sample("theta_tau_corr", dist.Uniform(-1, 1))
        rate = numpyro.sample("rate", dist.Gamma(3, 3))
        theta, tau_residual = numpyro.sample("traits", dist.Normal().expand([2, examinee_count, 1]))
        tau = mean + jnp.sqrt(variance) * (correlation * theta + jnp.sqrt(1 - correlation**2) * tau_residual)
        odds = jnp.exp(jnp.minimum(a * (b - theta), 30))
        logistic, attempt_probability = 1 / (1 + odds), jnp.exp(-rate * jnp.maximum(b - tau, 0))
        # Computed directly, since 1 - p would round to 0 in float32.
        p_incorrect = (1 - c) * logistic * (odds + (1 - attempt_probability))
        numpyro.factor(
            "responses",
            jnp.log(jnp.where(is_correct, c + (1 - c) * logistic * attempt_probability, p_incorrect)).sum(),
        )

    start = {
        "theta_tau_corr": 0.5,
        "log_discrimination": jnp.zeros(item_count),
        "logit_guessing": jnp.full(item_count, -1.5),
    }
    # The start lies outside the basin of the spurious mode. One compiled function takes every step, so
    # that the timed part includes no compilation.
    kernel = NUTS(define_model, init_strategy=init_to_value(values=start))
    state = kernel.init(jax.random.PRNGKey(seed), warmup, None, (), {})
    step = jax.jit(lambda state: kernel.sample(state, (), {}))
    for _ in range(warmup + 1):
        state = step(state)
    jax.block_until_ready(state)
    start_time, samples = process_time(), []
    for _ in range(draws):
        state = step(state)
        samples.append({name: value for name, value in state.z.items() if name != "traits"})
    jax.block_until_ready(state)
    seconds = process_time() - start_time
    # Unconstrained values: the rank-based effective sample size is the same on any monotone scale.
    return seconds, {name: np.array([draw[name] for draw in samples], float)[None] for name in samples[0]}
