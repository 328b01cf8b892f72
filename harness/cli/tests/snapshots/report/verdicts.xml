<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="seaworthy" tests="8" skipped="2" failures="3" errors="1" time="2.400">
    <testsuite name="verdicts" tests="8" skipped="2" errors="1" failures="3">
        <testcase name="verdicts/command" classname="verdicts" time="0.031">
            <failure message="`echo &apos;&lt;out&gt; &amp; &quot;more&quot;&apos;; exit 7` ended with exit status: 7">verdicts/command.case.yaml:2: run
`echo &apos;&lt;out&gt; &amp; &quot;more&quot;&apos;; exit 7` ended with exit status: 7
&lt;out&gt; &amp; &quot;more&quot;
namespace: sw-5b0trfuzh3
rerun: seaworthy run verdicts/command.case.yaml --filter verdicts/command --cluster kept</failure>
        </testcase>
        <testcase name="verdicts/differs/right" classname="verdicts" time="0.123"/>
        <testcase name="verdicts/differs/wrong" classname="verdicts" time="0.303">
            <failure message="expected a matching ConfigMap a within 200ms, but it differs">verdicts/differs.case.yaml:6: the value (expect)
expected a matching ConfigMap a within 200ms, but it differs
ConfigMap sw-f5ew6kjp1g/a:
  data.k
    expected:  &quot;other&quot;
    last seen: &quot;new&quot;
namespace: sw-f5ew6kjp1g
rerun: seaworthy run verdicts/differs.case.yaml --filter verdicts/differs/wrong --cluster kept</failure>
        </testcase>
        <testcase name="verdicts/invariant" classname="verdicts" time="0.109">
            <failure message="expected every ConfigMap labelled counted=yes to match, but at revision 1079 2 of 2 differ">verdicts/invariant.case.yaml:2: at most one (always)
expected every ConfigMap labelled counted=yes to match, but at revision 1079 2 of 2 differ
the selected ConfigMap objects:
  size(objects) &lt;= 1
    expected:  true
    last seen: false: 2 &lt;= 1
  size(objects) &lt;= 1
    expected:  true
    last seen: false: 2 &lt;= 1
namespace: sw-nwc88nqssq
rerun: seaworthy run verdicts/invariant.case.yaml --filter verdicts/invariant --cluster kept</failure>
        </testcase>
        <testcase name="verdicts/known/flawed" classname="verdicts" time="0.104">
            <skipped message="known-failure: fixed in 2.1"/>
        </testcase>
        <testcase name="verdicts/known/mended" classname="verdicts" time="0.099"/>
        <testcase name="verdicts/skipped" classname="verdicts" time="0.000">
            <skipped message="skipped: needs kubelet, which this provider lacks"/>
        </testcase>
        <testcase name="verdicts/unchecked" classname="verdicts" time="0.099">
            <error message="there never was a ConfigMap never-made, so nothing was checked">verdicts/unchecked.case.yaml:2: always
there never was a ConfigMap never-made, so nothing was checked
namespace: sw-6ve5zyydiy
rerun: seaworthy run verdicts/unchecked.case.yaml --filter verdicts/unchecked --cluster kept</error>
        </testcase>
    </testsuite>
</testsuites>
