<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="3" failures="2" skipped="2" tests="9" time="1.104" timestamp="2026-12-25T12:52:27.842075+00:00" hostname="host"><testcase classname="" name="tests.test_broken" time="0.000"><error message="collection failure">ImportError while importing test module '/proj/py/tests/test_broken.py'.
Hint: make sure your test modules/packages have valid Python names.
Traceback:
/usr/lib/python3.11/importlib/__init__.py:126: in import_module
    return _bootstrap._gcd_import(name[level:], package, level)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
tests/test_broken.py:1: in &lt;module&gt;
    import nothing_here
E   ModuleNotFoundError: No module named 'nothing_here'</error></testcase><testcase classname="tests.test_kiln" name="test_passes" time="0.001" /><testcase classname="tests.test_kiln" name="test_quotes" time="0.001"><failure message="assert 66 == 0&#10; +  where 66 = len(&quot;\n    kiln: src/kiln.c:8: fire: Assertion `heat &gt; 900' failed.\n    &quot;)">def test_quotes():
        expected = """
        kiln: src/kiln.c:8: fire: Assertion `heat &gt; 900' failed.
        """
&gt;       assert len(expected) == 0
E       assert 66 == 0
E        +  where 66 = len("\n    kiln: src/kiln.c:8: fire: Assertion `heat &gt; 900' failed.\n    ")

tests/test_kiln.py:7: AssertionError</failure></testcase><testcase classname="tests.test_kiln.TestDoor" name="test_opens[1.5]" time="0.001" /><testcase classname="tests.test_kiln" name="test_expected" time="0.000"><skipped type="pytest.xfail" message="" /></testcase><testcase classname="tests.test_kiln" name="test_skips" time="0.001"><skipped type="pytest.skip" message="cold">/proj/py/tests/test_kiln.py:13: cold</skipped></testcase><testcase classname="tests.test_kiln" name="test_twice" time="0.001"><failure message="assert 0">leaky = None

&gt;   def test_twice(leaky): assert 0
                           ^^^^^^^^
E   assert 0

tests/test_kiln.py:18: AssertionError</failure></testcase><testcase classname="tests.test_kiln" name="test_twice" time="0.000"><error message="failed on teardown with &quot;OSError: stuck&quot;">@pytest.fixture
    def leaky():
        yield
&gt;       raise OSError("stuck")
E       OSError: stuck

tests/test_kiln.py:17: OSError</error></testcase><testcase classname="tests.test_kiln" name="test_aborts" time="0.000"><error message="failed on setup with &quot;worker 'gw0' crashed while running 'tests/test_kiln.py::test_aborts'&quot;">worker 'gw0' crashed while running 'tests/test_kiln.py::test_aborts'</error></testcase></testsuite></testsuites>