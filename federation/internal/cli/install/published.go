package install

// recovered returns the flags of a controller-manager whose Deployment is gone, as far as its Lease tells
// them. Without them, removals that were paused, delayed or held would go ahead.
func (s *site) recovered() args {
	if s.deployment != nil || !s.controller.Published {
		return nil
	}
	// The federation's name has rules of its own, replicas need --leader-elect, and the manifests set the namespace.
	return parseArgs(s.controller.ManagerArgs()).without(flagFederation, "leader-elect", "namespace")
}
