<?xml version="1.0" encoding="UTF-8"?>
<testsuites time="0.04">
<testsuite name="crop" tests="7" failures="4" skipped="1" time="0.04">
<testcase classname="crop.crop" name="abort.test" time="0.02">
  <failure><![CDATA[Exit Code: -6

Command Output (stdout):
--
# RUN: at line 1
/proj/b/t a
# executed command: /proj/b/t a
# .---command stderr------------
# | t: /proj/t.c:7: main: Assertion `c == 9' failed.
# `-----------------------------
# error: command failed with exit status: -6

--
]]></failure>
</testcase>
<testcase classname="crop.deep" name="pass.test" time="0.01"/>
<testcase classname="crop.crop" name="fail.test" time="0.00">
  <failure><![CDATA[Exit Code: 1

Command Output (stdout):
--
# RUN: at line 1
false
# executed command: false
# note: command had no output on stdout or stderr
# error: command failed with exit status: 1

--
]]></failure>
</testcase>
<testcase classname="crop.crop" name="unresolved.test" time="0.00">
  <failure><![CDATA[Test has no 'RUN:' line]]></failure>
</testcase>
<testcase classname="crop.crop" name="unsupported.test" time="0.00">
  <skipped message="Missing required feature(s): asserts"/>
</testcase>
<testcase classname="crop.crop" name="xfail.test" time="0.00"/>
<testcase classname="crop.crop" name="xpass.test" time="0.00">
  <failure><![CDATA[Exit Code: 0

Command Output (stdout):
--
# RUN: at line 2
true
# executed command: true

--
]]></failure>
</testcase>
</testsuite>
</testsuites>
