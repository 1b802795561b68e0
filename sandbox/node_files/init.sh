# The node's first process: hides the host, then runs containerd and the kubelet. real_node.py sets the variables.
set -eu
[ $$ = 1 ] || { echo "init.sh must be started by enter.sh" >&2; exit 1; }
cd "$NODE_DIRECTORY"

echo 1 >/proc/sys/net/ipv4/ip_forward # This setting belongs to the private network namespace.
mount --bind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
# The kubelet exits unless it reads these values or can set them. It gets read-only stand-ins,
# in this mount namespace only, so the host's values never change.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  key=${setting%=*}
  echo "${setting#*=}" >"sysctl-${key##*/}"
  mount --bind -o ro "sysctl-${key##*/}" "/proc/sys/$key"
done
mount --bind /dev/null /dev/kmsg

umount -R /sys
mount -t sysfs sysfs /sys
mount -o remount,bind,ro /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controller in $CGROUP_CONTROLLERS; do
  target=/sys/fs/cgroup/${controller#name=}
  mkdir "$target"
  mount -t cgroup -o "${controller/#name=/none,name=}" cgroup "$target"
done

mount --bind run /run
mount --bind var-lib /var/lib
mount --bind var-log /var/log
mount --make-rshared / # This makes new peer groups. unshare has already cut propagation to the host.
grep -q ' /proc/sys ro[, ]' /proc/self/mountinfo
hostname "$NODE_NAME"

containerd --config containerd.toml &
until [ -S /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.1; done
ctr --namespace k8s.io images import image.tar
kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$NODE_IP" --housekeeping-interval 1s --v 2 &
wait -n
