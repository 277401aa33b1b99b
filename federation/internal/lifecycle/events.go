package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/golang/glog"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/atoll-federation/atoll/federation/apis/v1alpha1"
	"github.com/atoll-federation/atoll/federation/internal/controller"
	"github.com/atoll-federation/atoll/federation/internal/delivery"
	"github.com/atoll-federation/atoll/federation/internal/synced"
	"github.com/atoll-federation/atoll/federation/internal/text"
)

// Teller makes events on the sources of one kind. It is the part of a delivery.Listener that tells of acts.
type Teller struct {
	Events  record.EventRecorder
	Sources cache.Store
}

// Adopted implements delivery.Listener.
func (t Teller) Adopted(source delivery.Source, member, object string) {
	glog.Infof("%s took over %q in member %s", source, object, member)
	t.Tell(source, corev1.EventTypeNormal, "Adopted", "took over "+object+" in member "+member)
}

// Deleted implements delivery.Listener.
func (t Teller) Deleted(source delivery.Source, member, object string) {
	glog.Infof("%s deleted %q in member %s", source, object, member)
	t.Tell(source, corev1.EventTypeNormal, "Deleted", "deleted "+object+" in member "+member)
}

// LeftBehind implements delivery.Listener.
func (t Teller) LeftBehind(source delivery.Source, member, object string) {
	message := text.Message(fmt.Sprintf("left %s in member %s, since a standby host or an earlier source of this name applied it last; atollctl orphans lists what stays", object, member))
	glog.Warningf("%s %s", source, message)
	t.Tell(source, corev1.EventTypeWarning, "LeftBehind", message)
}

// Tell makes an event on a source, if that is still there.
func (t Teller) Tell(source delivery.Source, eventType, reason, message string) {
	if obj, found, _ := t.Sources.GetByKey(source.Key()); found { // never fails
		t.Events.Event(obj.(runtime.Object), eventType, reason, text.Message(message))
	}
}

// TellOfCondition makes an event of a condition that was stored, if it is news. So is a new hold, which outdates
// the command in the last event.
func (t Teller) TellOfCondition(source delivery.Source, conditionType string, before, after []metav1.Condition, newHold bool) {
	was, is := meta.FindStatusCondition(before, conditionType), meta.FindStatusCondition(after, conditionType)
	if isNews(was, is) || newHold && is.Reason == v1alpha1.ReasonDeletionHeld {
		if synced.IsBraked(is.Reason) || bool(glog.V(1)) {
			glog.Infof("%s is %s: %s", strings.Replace(string(source), "/", " ", 1), is.Reason, is.Message)
		}
		t.Tell(source, controller.EventType(is), is.Reason, is.Message)
	}
}

// isNews reports whether a change of a condition deserves an event: a problem or its end does. The ordinary
// way to True doesn't, since that would double the writes to the host.
func isNews(was, is *metav1.Condition) bool {
	if was == nil {
		return isProblem(is)
	}
	return is.Reason != was.Reason && (isProblem(was) || isProblem(is))
}

func isProblem(c *metav1.Condition) bool {
	// A member's change of hosts is one event on its Cluster, and not one on every source.
	return !slices.Contains([]string{v1alpha1.ReasonSynced, v1alpha1.ReasonScheduled, v1alpha1.ReasonProgressing, v1alpha1.ReasonNotElectedLeader}, c.Reason)
}
