#!/bin/sh
# Serves the file `metrics`, and runs kubectl for each line that arrives in the pipe `commands`.
echo 'handled_total{by="agent"} 0' >metrics
[ -p commands ] || mkfifo commands
exec 3<>commands
echo "$GREETING from the agent"
"$1" proxy --port="$2" --www=. --www-prefix=/files/ &
while read -r namespace line <&3; do
  # shellcheck disable=SC2086 # The line holds several arguments.
  "$1" --cache-dir cache --namespace "$namespace" $line &
done
