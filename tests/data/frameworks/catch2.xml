<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite errors="1" failures="5" tests="11" hostname="tbd" time="0.001" timestamp="2026-12-26T09:52:54Z">
    <testcase classname="c.global" name="passes" time="0.000" status="run"/>
    <testcase classname="c.global" name="fails" time="0.000" status="run">
      <failure message="n == 2" type="CHECK">
FAILED:
  CHECK( n == 2 )
with expansion:
  3 == 2
at c.cpp:6
      </failure>
      <failure message="n == 1" type="CHECK">
FAILED:
  CHECK( n == 1 )
with expansion:
  3 == 1
at c.cpp:6
      </failure>
    </testcase>
    <testcase classname="c.global" name="may fail" time="0.000" status="run">
      <skipped message="TEST_CASE tagged with !mayfail"/>
      <failure message="1 == 2" type="CHECK">
FAILED:
  CHECK( 1 == 2 )
at c.cpp:7
      </failure>
    </testcase>
    <testcase classname="c.global" name="should fail" time="0.000" status="run">
      <skipped message="TEST_CASE tagged with !mayfail"/>
      <failure message="1 == 2" type="CHECK">
FAILED:
  CHECK( 1 == 2 )
at c.cpp:8
      </failure>
    </testcase>
    <testcase classname="c.global" name="should fail but passes" time="0.000" status="run"/>
    <testcase classname="c.global" name="warns" time="0.000" status="run"/>
    <testcase classname="c.global" name="throws" time="0.000" status="run">
      <error type="TEST_CASE">
FAILED:
no disk
at c.cpp:11
      </error>
    </testcase>
    <testcase classname="c.global" name="says" time="0.000" status="run">
      <failure type="FAIL">
FAILED:
gave up
at c.cpp:12
      </failure>
    </testcase>
    <testcase classname="c.global" name="parts/a" time="0.000" status="run"/>
    <testcase classname="c.global" name="parts/b" time="0.000" status="run">
      <failure message="1" type="REQUIRE_THROWS">
FAILED:
  REQUIRE_THROWS( 1 )
at x.c:1
at c.cpp:13
      </failure>
    </testcase>
    <testcase classname="c.global" name="aborts" time="0.000" status="run">
      <error type="TEST_CASE">
FAILED:
SIGABRT - Abort (abnormal termination) signal
at c.cpp:14
      </error>
    </testcase>
    <system-out/>
    <system-err/>
  </testsuite>
</testsuites>