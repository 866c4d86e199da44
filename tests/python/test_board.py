"""`ferry doctor` on made-up boards."""

import json

import pytest


@pytest.fixture
def doctor(cli, tmp_path):
    def examine(files, *options):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return cli("doctor", *options, env={"FERRY_SYSROOT": str(tmp_path)}).stdout

    return examine


def test_names_the_board_its_cores_and_an_npu_that_has_no_provider(doctor):
    core = "Features\t: fp asimd asimdhp asimddp\nCPU implementer\t: 0x41\nCPU part\t: {}\n\n"
    files = {
        "proc/cpuinfo": core.format("0xd05") * 4 + core.format("0xd0b") * 4,
        "proc/device-tree/model": "Radxa ROCK 5B\x1b[2J\0",
        "proc/device-tree/compatible": "radxa,rock-5b\0rockchip,rk3588\0",
    }
    text = doctor(files)
    for part in ("4 x Cortex-A55 and 4 x Cortex-A76", "asimdhp asimddp", "ROCK 5B", "--to rknn"):
        assert part in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("files", "providers"),
    [
        ({"proc/device-tree/compatible": "raspberrypi,4-model-b\0brcm,bcm2711\0"}, []),
        ({"proc/device-tree/compatible": "fsl,imx8mp-evk\0fsl,imx8mp\0"}, ["vsinpu"]),
        ({"dev/fastrpc-cdsp": "", "dev/hailo0": ""}, ["qnn", None]),
    ],
)
def test_names_the_provider_that_an_npu_needs(doctor, files, providers):
    npus = json.loads(doctor(files, "--json"))["board"]["npus"]
    assert [npu["provider"] for npu in npus] == providers


@pytest.mark.parametrize("provider", ["rknpu", "vsinpu"])
def test_says_how_to_get_an_npus_provider(cli, provider):
    assert f"--use_{provider}" in cli("doctor", "--provider", provider, status=1).stdout
