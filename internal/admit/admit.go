// Package admit speaks the server's side of admission reviews.
package admit

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Handler allows a request by returning nil.
type Handler func(context.Context, *admissionv1.AdmissionRequest) error

func (judge Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	// Reading to the end lets the server notice when the caller stops waiting.
	body, err := io.ReadAll(r.Body)
	if err != nil || json.Unmarshal(body, &review) != nil || review.Request == nil {
		http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if err := judge(r.Context(), review.Request); err != nil {
		review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: err.Error()}
	}
	review.Request = nil
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The API server reports an answer that it did not get.
}
