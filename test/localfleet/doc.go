// Package localfleet runs a host and members on one machine, for tests and the
// demo. Each cluster is a real kube-apiserver with a kube-controller-manager;
// all of them share one etcd. It works on Linux and macOS and needs neither
// containers nor root.
//
// It guarantees that
//   - every server listens on 127.0.0.1 only, but for one on a [Machine];
//   - fleets in different processes do not disturb each other;
//   - no server outlives the process that started it, however that ends.
//
// The members have the controllers that make pods, but no cluster has a
// scheduler or a kubelet, so a pod stays Pending unless its status is written
// for it. etcd asks for no credentials: keep real secrets out of a fleet.
package localfleet
