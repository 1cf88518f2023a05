package rig

import (
	"context"
	"net/http"
	"time"
)

// Ready reports whether the node's /readyz answers 200 in time.
func (n *Node) Ready(ctx context.Context, timeout time.Duration) bool {
	if n.runs.Load()%2 == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.httpAddr+"/readyz", nil)
	if err != nil {
		return false
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK
}
