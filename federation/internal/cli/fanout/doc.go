// Package fanout connects the commands that read across members to those members, through the contexts of the user's
// own kubeconfig. It guarantees that:
//   - no credential on the host is read;
//   - a context gets a request, and its exec plugin runs, only if its name or its address matches a member's, or the user
//     names it;
//   - a context stands for a member only if it has the member's cluster ID. The one exception is a context that the user
//     names and that may not read the ID, and it causes a warning;
//   - a connection sends only reads, follows no redirect, and limits the size of a response and the time without one.
//
// It does not end an exec plugin that hangs, because client-go offers no way to. It only stops waiting for it.
package fanout
