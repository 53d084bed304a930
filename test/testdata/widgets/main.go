// A webhook server for the tests. It refuses a Widget of size 0, and converts between versions that are alike.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"path/filepath"
)

type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    *struct {
		UID               string
		Object            struct{ Spec struct{ Size int } }
		DesiredAPIVersion string
		Objects           []map[string]any
	} `json:"request,omitempty"`
	Response map[string]any `json:"response"`
}

func serve(w http.ResponseWriter, r *http.Request) {
	var v review
	if json.NewDecoder(r.Body).Decode(&v) != nil || v.Request == nil {
		http.Error(w, "not a review", http.StatusBadRequest)
		return
	}
	v.Response = map[string]any{"uid": v.Request.UID, "allowed": v.Request.Object.Spec.Size > 0}
	if r.URL.Path == "/convert" {
		for _, object := range v.Request.Objects {
			object["apiVersion"] = v.Request.DesiredAPIVersion
		}
		v.Response = map[string]any{"uid": v.Request.UID, "convertedObjects": v.Request.Objects, "result": map[string]any{"status": "Success"}}
	}
	v.Request = nil
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v)
}

func main() {
	http.HandleFunc("/validate", serve)
	http.HandleFunc("/convert", serve)
	address, certs := "127.0.0.1:"+os.Getenv("SKEWWALK_WEBHOOK_PORT"), os.Getenv("SKEWWALK_WEBHOOK_CERTS")
	if certs == "" {
		log.Fatal(http.ListenAndServe(address, nil))
	}
	log.Fatal(http.ListenAndServeTLS(address, filepath.Join(certs, "tls.crt"), filepath.Join(certs, "tls.key"), nil))
}
