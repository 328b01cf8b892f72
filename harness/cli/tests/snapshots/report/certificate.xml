<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="seaworthy" tests="3" skipped="1" failures="0" errors="0" time="0.565">
    <testsuite name="s" tests="3" skipped="1" errors="0" failures="0">
        <testcase name="s/kept/a" classname="s" time="0.079"/>
        <testcase name="s/kept/b" classname="s" time="0.130"/>
        <testcase name="s/more" classname="s" time="0.000">
            <skipped message="skipped: the system does not claim feature/more"/>
        </testcase>
    </testsuite>
</testsuites>
