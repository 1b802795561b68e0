# enter.sh CGROUP...: join the node's cgroups, then run init.sh in namespaces of its own.
set -eu
for cgroup in "$@"; do echo $$ >"$cgroup/cgroup.procs"; done
# --kill-child: when this process dies, so does the PID namespace, with every container in it.
exec unshare --cgroup --mount --propagation private --pid --uts --ipc --fork --kill-child --mount-proc \
  bash "$(dirname "$0")/init.sh"
