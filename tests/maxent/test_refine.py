import pickle
from concurrent.futures import ThreadPoolExecutor

import mpmath

import momentbounds as mb


def precise(digits):
    return mb.fit_maxent(["1/2", "3/10"], digits=digits).precise


def test_threads_with_different_digits_share_no_precision():
    wanted, before, seen = [16, 100, 17, 60], mpmath.mp.dps, set()
    with ThreadPoolExecutor(2) as threads:
        running = [threads.submit(precise, digits) for digits in wanted]
        while not running[1].done():
            seen.add(mpmath.mp.dps)
    assert seen <= {before}
    assert [each.result().to_dict() for each in running] == [precise(n).to_dict() for n in wanted]


def test_the_numbers_are_ordinary_mpmath_numbers():
    fit = precise(30)
    assert type(fit.entropy) is type(fit.pdf("1/3")) is mpmath.mpf
    assert pickle.loads(pickle.dumps(fit)).entropy == fit.entropy
