<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="1" disabled="1" errors="0" time="0" timestamp="2026-12-25T12:52:27.282" name="AllTests">
  <testsuite name="Cart" tests="4" failures="1" disabled="1" skipped="1" errors="0" time="0" timestamp="2026-12-25T12:52:27.282">
    <testcase name="Rolls" file="g.cc" line="2" status="run" result="completed" time="0" timestamp="2026-12-25T12:52:27.282" classname="Cart" />
    <testcase name="Counts" file="g.cc" line="3" status="run" result="completed" time="0" timestamp="2026-12-25T12:52:27.282" classname="Cart">
      <failure message="g.cc:3&#x0A;Expected equality of these values:&#x0A;  wheels&#x0A;    Which is: 3&#x0A;  4" type=""><![CDATA[g.cc:3
Expected equality of these values:
  wheels
    Which is: 3
  4]]></failure>
    </testcase>
    <testcase name="Skips" file="g.cc" line="4" status="run" result="skipped" time="0" timestamp="2026-12-25T12:52:27.282" classname="Cart">
      <skipped message="g.cc:4&#x0A;no road"><![CDATA[g.cc:4
no road]]></skipped>
    </testcase>
    <testcase name="DISABLED_Flies" file="g.cc" line="5" status="notrun" result="suppressed" time="0" timestamp="1970-01-01T00:00:00.000" classname="Cart" />
  </testsuite>
  <testsuite name="Small/Load" tests="1" failures="0" disabled="0" skipped="0" errors="0" time="0" timestamp="2026-12-25T12:52:27.282">
    <testcase name="Fits/0" value_param="1" file="g.cc" line="7" status="run" result="completed" time="0" timestamp="2026-12-25T12:52:27.282" classname="Small/Load" />
  </testsuite>
</testsuites>
