package main

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

const maxWidgetSize = 10

// startOperator behaves as many operators do. It makes its own certificate, and puts that into the configuration of its
// webhook. The webhook refuses large Widgets, and the controller reports the others as Ready. name is that of the namespace,
// the Service and the webhook configuration, and starts the API group.
func startOperator(name string) error {
	config, err := rest.InClusterConfig()
	if err != nil {
		return err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(name+"."+name+".svc", nil, nil)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return err
	}
	server := &http.Server{Addr: ":8443", Handler: http.HandlerFunc(admit), TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}}
	go func() { log.Fatal(server.ListenAndServeTLS("", "")) }()

	webhooks := client.Resource(admissionregistrationv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations"))
	injection := fmt.Appendf(nil, `[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":%q}]`,
		base64.StdEncoding.EncodeToString(certificate))
	widgets := client.Resource(schema.GroupVersionResource{Group: name + ".example.com", Version: "v1", Resource: "widgets"})
	go func() {
		for range time.Tick(time.Second) {
			_, err := webhooks.Patch(context.Background(), name, types.JSONPatchType, injection, metav1.PatchOptions{})
			if err = errors.Join(err, reportReady(widgets.Namespace(name))); err != nil {
				log.Print(err)
			}
		}
	}()
	return nil
}

func reportReady(widgets dynamic.ResourceInterface) error {
	ctx := context.Background()
	list, err := widgets.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, widget := range list.Items {
		status := fmt.Appendf(nil, `{"status":{"observedGeneration":%d,"conditions":[{"type":"Ready","status":"True"}]}}`,
			widget.GetGeneration())
		if _, err := widgets.Patch(ctx, widget.GetName(), types.MergePatchType, status, metav1.PatchOptions{}, "status"); err != nil {
			return err
		}
	}
	return nil
}

func admit(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var widget struct{ Spec struct{ Size int } }
	if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || json.Unmarshal(review.Request.Object.Raw, &widget) != nil {
		http.Error(w, "not the review of a Widget", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: widget.Spec.Size <= maxWidgetSize}
	if !review.Response.Allowed {
		review.Response.Result = &metav1.Status{Message: "the Widget is too large"}
	}
	_ = json.NewEncoder(w).Encode(review)
}
