package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"quorill/server"
)

func TestLargeCommandsOfManyClientsKeepTheirBytes(t *testing.T) {
	addr := startOne(t, server.Config{})
	var clients sync.WaitGroup
	for i := range 4 {
		u := connect(t, addr)
		clients.Go(func() {
			for round, sizeBytes := range []int{5000, 300_000, 17_000, 300_000, 10, 70_000, 5000} {
				key, value := fmt.Sprint("k", i), strings.Repeat(fmt.Sprint(i, round), sizeBytes/3)
				err := u.Send([]string{"SET", key, value}, []string{"GET", key}, []string{"ECHO", value})
				for _, want := range []string{"OK", value, value} {
					if got, receiveErr := u.Receive(); got.Text != want {
						t.Errorf("client %d, round %d: got %.50s; %v, %v", i, round, got, err, receiveErr)
						return
					}
				}
			}
		})
	}
	clients.Wait()
}
