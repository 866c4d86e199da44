"""Windows programs under wine, whose prefix `./dev test --target windows` has made."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

TARGETS = Path(sys.prefix) / "targets"
MINGW = TARGETS / "windows-toolchain" / "bin" / "x86_64-w64-mingw32-"


def windows(path):
    return "Z:" + str(path).replace("/", "\\")


def temporary_files():
    """Those of ferry's in Windows' own folder, which wine lets no variable change."""
    [folder] = TARGETS.glob("wine/drive_c/users/*/Temp")
    return set(folder.glob("ferry-*"))


def command_of(program, arguments):
    words = (windows(each) if isinstance(each, Path) else str(each) for each in arguments)
    return ["wine", str(program), *words]


def environment(more=None):
    kept = ("WINEPREFIX", "WINEDEBUG", "WINEDLLOVERRIDES", "LC_ALL", "ORT_DISABLE_TELEMETRY")
    given = {k: windows(v) if isinstance(v, Path) else v for k, v in (more or {}).items()}
    return {"PATH": "/usr/bin:/bin", **{name: os.environ[name] for name in kept}, **given}


def wine(program, *arguments, status=0, env=None, cwd="/"):
    """A Path is given as Windows names it. The timeout is for a dialog box."""
    result = subprocess.run(
        command_of(program, arguments),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=environment(env),
        cwd=cwd,
        timeout=1800,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert result.returncode == status, result.stdout + result.stderr
    return result


@contextlib.contextmanager
def started(program, *arguments, env=None, **options):
    """Wine takes a SIGINT to the process for Ctrl-C."""
    command = command_of(program, arguments)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **options}
    with subprocess.Popen(command, env=environment(env), **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def compile_c(path, source, *flags):
    path.parent.mkdir(parents=True, exist_ok=True)
    command = [f"{MINGW}gcc", "-xc", "-", "-xnone", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def build_with_cmake(source, folder, *options):
    compilers = [f"-DCMAKE_C_COMPILER={MINGW}gcc", f"-DCMAKE_CXX_COMPILER={MINGW}g++"]
    cross = ["-GNinja", "-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_EXE_LINKER_FLAGS=-static"]
    subprocess.run(["cmake", "-S", source, "-B", folder, *compilers, *cross, *options], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)


def imports_and_exports(path):
    lines = subprocess.check_output([f"{MINGW}objdump", "-p", path], text=True).splitlines()
    imports = {line.split()[-1].lower() for line in lines if "DLL Name:" in line}
    table = "\n".join(lines).partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
    return imports, {line.split()[-1] for line in table.splitlines() if "+base[" in line}


@contextlib.contextmanager
def locked(path, folder):
    """By another program, as Excel locks what it has open."""
    source = """#include <windows.h>
        #include <stdio.h>
        int wmain(int count, wchar_t** words) {
          HANDLE file = CreateFileW(words[1], GENERIC_READ, 0, 0, OPEN_EXISTING, 0, 0);
          if (file == INVALID_HANDLE_VALUE) return 1;
          puts("locked");
          fflush(stdout);
          return getchar() != EOF;
        }"""
    with started(compile_c(folder / "lock.exe", source, "-municode"), path) as process:
        assert process.stdout.readline().strip() == b"locked"
        yield
        process.stdin.close()
        process.wait()
