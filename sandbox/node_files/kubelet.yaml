apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true} # This also needs the stand-in sysctl files in init.sh.
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: $OOM_SCORE_ADJ
port: $KUBELET_PORT
healthzPort: 0
tlsCertFile: "$SERVER_CERTIFICATE"
tlsPrivateKeyFile: "$SERVER_KEY"
authentication: {x509: {clientCAFile: "$AUTHORITY"}}
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
imageGCHighThresholdPercent: 100 # An imported image cannot be pulled again.
evictionHard: {memory.available: 100Mi}
# These are quicker than the defaults, to keep tests short.
syncFrequency: 3s
nodeStatusUpdateFrequency: 2s
