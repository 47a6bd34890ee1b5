<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="(empty)"
	tests="15"
	failures="7"
	disabled="1"
	skipped="4"
	hostname="host"
	time="0"
	timestamp="2026-12-25T12:52:21"
	>
	<testcase name="passes &lt;&amp;&gt; é" classname="passes &lt;&amp;&gt; é" time="0.00193272" status="run">
		<properties/>
		<system-out>[NON-XML-CHAR-0x1B][31msome output[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="fails" classname="fails" time="0.00153957" status="fail">
		<failure message="Failed"/>
		<properties/>
		<system-out>[NON-XML-CHAR-0x1B][31msome output[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="aborts" classname="aborts" time="0.0014715" status="fail">
		<failure message="Subprocess aborted"/>
		<properties/>
		<system-out>t: /proj/t.c:7: main: Assertion `c == 9' failed.
</system-out>
	</testcase>
	<testcase name="segfaults" classname="segfaults" time="0.00144048" status="fail">
		<failure message="SEGFAULT"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="hangs" classname="hangs" time="0.303623" status="fail">
		<failure message="Timeout"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="skips" classname="skips" time="0.0019242" status="notrun">
		<skipped message="SKIP_RETURN_CODE=77"/>
		<properties/>
		<system-out>[NON-XML-CHAR-0x1B][31msome output[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="disabled" classname="disabled" time="0" status="disabled">
		<properties/>
		<system-out>Disabled</system-out>
	</testcase>
	<testcase name="unbuilt" classname="unbuilt" time="0" status="notrun">
		<skipped message="Unable to find executable"/>
		<properties/>
		<system-out>Unable to find executable: /proj/b/gone</system-out>
	</testcase>
	<testcase name="needs_fixture" classname="needs_fixture" time="0" status="notrun">
		<skipped message="Fixture dependency failed"/>
		<properties/>
		<system-out>Failed test dependencies: fails</system-out>
	</testcase>
	<testcase name="needs_file" classname="needs_file" time="0" status="notrun">
		<skipped message="Required Files Missing"/>
		<properties/>
		<system-out>Unable to find required file: nothing</system-out>
	</testcase>
	<testcase name="wrong_text" classname="wrong_text" time="0.00152631" status="fail">
		<failure message="Failed"/>
		<properties/>
		<system-out>[NON-XML-CHAR-0x1B][31msome output[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="overflows" classname="overflows" time="0.00142139" status="run">
		<properties/>
		<system-out>src/sum.c:9:35: runtime error: signed integer overflow: 2 + 2147483647
</system-out>
	</testcase>
	<testcase name="twin" classname="twin" time="0.00150829" status="run">
		<properties/>
		<system-out>[NON-XML-CHAR-0x1B][31msome output[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
	<testcase name="wobbles" classname="wobbles" time="0.00145897" status="fail">
		<failure message="Failed"/>
		<properties/>
		<system-out></system-out>
	</testcase>
	<testcase name="twin" classname="twin" time="0.00149026" status="fail">
		<failure message="Failed"/>
		<properties/>
		<system-out>[NON-XML-CHAR-0x1B][31msome output[NON-XML-CHAR-0x1B][0m
</system-out>
	</testcase>
</testsuite>
