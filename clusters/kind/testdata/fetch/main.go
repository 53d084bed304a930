// Command fetch is the pod of the real-cluster test. It answers /via/HOST with
// what HOST answers, and any other path with its RELEASE.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		log.Print("asked")
		_, _ = fmt.Fprint(w, os.Getenv("RELEASE"))
	})
	http.HandleFunc("/via/{host}", func(w http.ResponseWriter, r *http.Request) {
		response, err := http.Get("http://" + r.PathValue("host"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer func() { _ = response.Body.Close() }()
		_, _ = io.Copy(w, response.Body)
	})
	http.DefaultTransport.(*http.Transport).DisableKeepAlives = true
	log.Fatal(http.ListenAndServe(":8080", nil))
}
