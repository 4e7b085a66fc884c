// Gives each Deployment that asks for it a PodDisruptionBudget.
package main

// Request has the fields that the hooks read. Add others as you need them.
type Request struct {
	Object struct {
		Metadata struct {
			Name        string
			Annotations map[string]string
		}
		Spec struct{ Selector Object }
	}
	// Attachments has those that exist, by "Kind.apiVersion" and then by name.
	Attachments map[string]map[string]Object
}

// Reply has all attachments that should exist. Any other attachment is deleted.
type Reply struct {
	Attachments []Object `json:"attachments"`
}

// FinalReply also says whether the cleanup is done. Until it is, finalize is called again.
type FinalReply struct {
	Reply
	Finalized bool `json:"finalized"`
}

// sync says what one Deployment should have. It is called whenever that or an attachment changes.
func sync(request Request) (Reply, error) {
	deployment := request.Object
	if deployment.Metadata.Annotations["example.com/protect"] != "true" {
		return Reply{Attachments: []Object{}}, nil
	}
	budget := Object{
		"apiVersion": "policy/v1",
		"kind":       "PodDisruptionBudget",
		"metadata":   Object{"name": deployment.Metadata.Name},
		"spec":       Object{"maxUnavailable": 1, "selector": deployment.Spec.Selector},
	}
	return Reply{Attachments: []Object{budget}}, nil
}

// finalize cleans up. It is called in place of sync once a Deployment loses the annotation or is deleted.
func finalize(request Request) (FinalReply, error) {
	left := 0
	for _, ofKind := range request.Attachments {
		left += len(ofKind)
	}
	return FinalReply{Reply: Reply{Attachments: []Object{}}, Finalized: left == 0}, nil
}

var hooks = Hooks{"/sync": handler(sync), "/finalize": handler(finalize)}
