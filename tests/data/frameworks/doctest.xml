<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="./d" errors="2" failures="6" tests="9" time="0.000489" timestamp="2026-12-26T09:52:54Z" doctest_version="2.4.9">
    <testcase classname="d.cpp" name="passes" time="0" status="run"/>
    <testcase classname="d.cpp" name="fails" time="0.000267" status="run">
      <failure message="3 == 2" type="CHECK">
d.cpp:6:
CHECK( n == 2 ) is NOT correct!
  values: CHECK( 3 == 2 )

      </failure>
      <failure message="3 == 1" type="CHECK">
d.cpp:6:
CHECK( n == 1 ) is NOT correct!
  values: CHECK( 3 == 1 )

      </failure>
    </testcase>
    <testcase classname="d.cpp" name="may fail" time="0" status="run">
      <failure message="1 == 2" type="CHECK">
d.cpp:7:
CHECK( 1 == 2 ) is NOT correct!
  values: CHECK( 1 == 2 )

      </failure>
    </testcase>
    <testcase classname="d.cpp" name="should fail" time="0" status="run">
      <failure message="1 == 2" type="CHECK">
d.cpp:8:
CHECK( 1 == 2 ) is NOT correct!
  values: CHECK( 1 == 2 )

      </failure>
    </testcase>
    <testcase classname="d.cpp" name="should fail but passes" time="0" status="run"/>
    <testcase classname="d.cpp" name="warns" time="0" status="run">
      <failure message="1 == 2" type="WARN">
d.cpp:10:
WARN( 1 == 2 ) is NOT correct!
  values: WARN( 1 == 2 )

      </failure>
    </testcase>
    <testcase classname="d.cpp" name="throws" time="0.000121" status="run">
      <error message="exception">
        no disk
      </error>
    </testcase>
    <testcase classname="d.cpp" name="says" time="0" status="run"/>
    <testcase classname="d.cpp" name="parts/a" time="0" status="run"/>
    <testcase classname="d.cpp" name="parts/b" time="0" status="run">
      <failure type="REQUIRE_THROWS">
d.cpp:14:
REQUIRE_THROWS( 1 ) did NOT throw at all!

      </failure>
    </testcase>
    <testcase classname="d.cpp" name="aborts" time="0.000101" status="run">
      <error message="exception">
        SIGABRT - Abort (abnormal termination) signal
      </error>
    </testcase>
  </testsuite>
</testsuites>
