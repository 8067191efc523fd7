"""`warpmat run` on a mock of the CUDA driver, which reads its arguments as cuda.h declares them."""

import numpy as np
import pytest
from gpu.cases_copies import LOADS
from harness import ROOT
from sim.running import fault, launch, ptx, run
from sim.test_copies import one_load

ADD_ONE = ptx("red.add.u32 [%a_], 1;", chip="sm_80")


@pytest.mark.parametrize(
    ("cards", "on", "options", "device"),
    [("80", None, [], "Mock 80"), ("90 80", None, [], "Mock 80"), ("90", None, [], "the simulator"),
     ("", None, [], "the simulator"), ("90", "gpu", [], "Mock 90"),
     ("80", "sim", [], "the simulator"), ("80", None, ["--stats"], "the simulator")],
)  # fmt: skip
def test_a_card_that_is_the_target_is_the_default(with_cards, cards, on, options, device):
    arguments, options = [np.zeros(1, np.uint32)], ["--grid", "2,3,4", "--block", "5,6,7", *options]
    done, (count,) = launch(
        ADD_ONE, arguments, *options, chip="sm_80", on=on, env=with_cards(cards)
    )
    assert done.stderr == f"ran on {device}\n"
    assert count == 5040


def test_memrefs_and_numbers_reach_the_card(with_cards):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 256, 256)).astype(np.float16)
    arguments, example = [a, b, np.ones((256, 256), np.float32)], ROOT / "examples/matmul.mlir"
    _, _, c = run(example, arguments, "--grid", "8,8", chip="sm_80", on="gpu", env=with_cards("80"))
    assert np.array_equal(c, a.astype(np.float32) @ b + 1)


@pytest.mark.parametrize("swizzle", [0, 32, 64, 128])
@pytest.mark.parametrize("passing", ["pointer", "value", "field"])
def test_tensor_maps_clusters_and_large_shared_memory_reach_the_card(with_cards, passing, swizzle):
    size = {"pointer": 0, "value": 128, "field": 256}[passing]
    body = f"""
        {f"cvta.param.u64 %map_, whole; add.u64 %map_, %map_, {size - 128};" if size else ""}
        mov.u32 %r0, %cluster_nctarank; mov.u32 %r1, s; mad.lo.u32 %r1, %t, 4, %r1;
        st.shared.u32 [%r1], %t;
        fence.proxy.async; bar.sync 0; or.b32 %r2, %t, %b; setp.eq.u32 %p0, %r2, 0;
        @%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map_, {{0, %r0}}], [s];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    kernel = ptx(body, "map", before=".extern .shared .align 1024 .b8 s[];")
    if size:
        kernel = kernel.replace(".u64 in_map", f".align 128 .b8 whole[{size}]")
        kernel = kernel.replace("ld.param.u64 %map_, [in_map];", "")
    pattern = f"{{}}:box=8x{max(swizzle, 16) // 4}:swizzle={swizzle}"
    arguments = [(pattern, np.zeros((12, 64), np.int32))]
    if passing == "field":
        arguments = [np.zeros(256, np.uint8), (f"@128={pattern}", arguments[0][1])]
    options = ["--grid", 2, "--cluster", 2, "--block", 256, "--shared", 100000]
    expected = run(kernel, arguments, *options)[-1]
    assert expected[2:10, 1].all() and not expected[:2].any()
    assert np.array_equal(
        run(kernel, arguments, *options, on="gpu", env=with_cards("90"))[-1], expected
    )


@pytest.mark.parametrize("name", LOADS)
def test_each_setting_of_a_tensor_map_reaches_the_card(with_cards, name):
    launch = one_load(*LOADS[name][1:])
    _, out = run(*launch, chip="sm_100a", on="gpu", env=with_cards("100"))
    assert out.any() and np.array_equal(out, run(*launch, chip="sm_100a")[1])


def test_a_barrier_of_the_grid_gets_a_cooperative_launch(with_cards):
    kernel = ptx("mov.u32 %r0, %envreg1; mov.u32 %r1, %envreg2; st.u32 [%a_], %r0;")
    assert run(kernel, [np.zeros(1, np.int32)], on="gpu", env=with_cards("90"))[0].all()


@pytest.mark.parametrize(
    ("cards", "settings", "message"),
    [("", {}, "no CUDA-capable device"), ("75", {}, "note: the card is too old"),
     ("80", {"FAILS": "red.add"}, "the kernel failed on Mock 80")],
)  # fmt: skip
def test_what_the_driver_refuses_is_reported(with_cards, cards, settings, message):
    environment = with_cards(cards, **settings)
    assert message in fault(
        ADD_ONE, [np.zeros(1, np.uint32)], chip="sm_80", on="gpu", env=environment
    )
