<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="seaworthy" tests="2" skipped="0" failures="1" errors="0" time="63.966">
    <testsuite name="image-list" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="image-list/one-list" classname="image-list" time="1.962"/>
        <testcase name="image-list/one-list/finding-1" classname="image-list" time="15.037">
            <failure message="expected a matching ImageJob within 15s, but it differs">image-list/one-list.case.yaml:13: job-starts (expect)
expected a matching ImageJob within 15s, but it differs
ImageJob imagejob-4q7ps:
  status.phase
    expected:  &quot;Running&quot;
    last seen: absent
last writes:
  create imagejobs imagejob-4q7ps: 201
  create configmaps eraser-system/imagejob-4q7ps: 201
  create podtemplates eraser-system/imagejob-4q7ps: 500
log:
  manager: 2026-12-27T13:43:10.944714Z ERROR failed with status 500 Internal Server Error
  manager: 2026-12-27T13:43:10.944771Z ERROR imagelist-controller: error 500 injected by seaworthy
namespace: sw-wovqrf7hll
rerun: seaworthy run found/one-list-finding-1.case.yaml --defect podtemplate-written-once --cluster kept</failure>
        </testcase>
    </testsuite>
</testsuites>
