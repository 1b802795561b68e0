apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true} # not enough alone: see the stand-ins in init.sh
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
imageGCHighThresholdPercent: 100 # an imported image cannot be pulled again
evictionHard: {memory.available: 100Mi}
# Quicker than the defaults, to keep tests short.
syncFrequency: 3s
nodeStatusUpdateFrequency: 2s
