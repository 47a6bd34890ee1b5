from orchestrator.testing.gdb_frames import read_frames

BACKTRACE = """\
#0  0x00007f1c2a4d3dd0 in __libc_pause () at ../sysdeps/unix/sysv/linux/pause.c:29
#1  <signal handler called>
#2  0x00007f1c2a6a1b2c in ?? () from /opt/lib (old)/libfold.so
#3  0x000055d0aabbccdd in Call<void (int)>::run (this=..., n=...) at /src/my (new) dir/a.cpp:12
#4  (anonymous namespace)::wait () at /src/a.cpp:3
#5  0x000055d0aabbcc00 in _start ()
[Inferior 1 (process 77) detached]
"""


def test_frames_with_and_without_a_place():
    assert read_frames(BACKTRACE) == [
        ("__libc_pause", "../sysdeps/unix/sysv/linux/pause.c", 29),
        ("??", "", 0),
        ("Call<void (int)>::run", "/src/my (new) dir/a.cpp", 12),
        ("(anonymous namespace)::wait", "/src/a.cpp", 3),
        ("_start", "", 0),
    ]
