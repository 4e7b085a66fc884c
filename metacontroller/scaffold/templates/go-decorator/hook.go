// Gives each Deployment that asks for it a PodDisruptionBudget.
package main

// Request has the fields that sync reads. Add others as you need them.
type Request struct {
	Object struct {
		Metadata struct {
			Name        string
			Annotations map[string]string
		}
		Spec struct{ Selector Object }
	}
}

// Reply has all attachments that should exist. Any other attachment is deleted.
type Reply struct {
	Attachments []Object `json:"attachments"`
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
