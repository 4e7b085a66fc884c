// A NetworkPolicy for each annotated Service: only the named apps may reach its Pods, on its ports.
package main

import (
	"encoding/json"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
)

const allowFrom = "example.com/allow-from"

type object = map[string]any

// request holds only the fields that these hooks read.
type request struct {
	Object struct {
		Metadata struct {
			Name        string
			Annotations map[string]string
		}
		Spec struct {
			Selector map[string]string
			Ports    []struct {
				Protocol   string
				TargetPort any
			}
		}
	}
	Attachments map[string]map[string]json.RawMessage
}

func sync(r request) (object, error) {
	service := r.Object
	if len(service.Spec.Selector) == 0 {
		// An empty podSelector would close off every Pod in the namespace.
		return nil, errors.New("the Service has no selector: add one, or remove " + allowFrom)
	}
	var peers, ports []object
	for _, app := range strings.Fields(strings.ReplaceAll(service.Metadata.Annotations[allowFrom], ",", " ")) {
		peers = append(peers, object{"podSelector": object{"matchLabels": object{"app": app}}})
	}
	for _, port := range service.Spec.Ports {
		ports = append(ports, object{"protocol": port.Protocol, "port": port.TargetPort})
	}
	// A rule without peers would admit everyone. No rule admits no one.
	ingress := []object{}
	if len(peers) > 0 {
		ingress = append(ingress, object{"from": peers, "ports": ports})
	}
	policy := object{
		"apiVersion": "networking.k8s.io/v1",
		"kind":       "NetworkPolicy",
		"metadata":   object{"name": service.Metadata.Name},
		"spec": object{
			"podSelector": object{"matchLabels": service.Spec.Selector},
			"policyTypes": []string{"Ingress"},
			"ingress":     ingress,
		},
	}
	return object{"attachments": []object{policy}}, nil
}

// finalize asks for no policy, and lets the Service go once the old one has been deleted.
func finalize(r request) (object, error) {
	left := r.Attachments["NetworkPolicy.networking.k8s.io/v1"]
	return object{"attachments": []object{}, "finalized": len(left) == 0}, nil
}

func serve(hook func(request) (object, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, call *http.Request) {
		var r request
		if err := json.NewDecoder(call.Body).Decode(&r); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply, err := hook(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(reply); err != nil {
			log.Print(err)
		}
	}
}

func main() {
	http.Handle("/sync", serve(sync))
	http.Handle("/finalize", serve(finalize))
	port := os.Getenv("PORT")
	if port == "" {
		port = "8080"
	}
	log.Fatal(http.ListenAndServe(net.JoinHostPort(os.Getenv("HOST"), port), nil))
}
