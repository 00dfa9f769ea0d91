package client_test

import (
	"context"
	"fmt"

	"github.com/bobbin-queue/bobbin/server/client"
)

func ExampleClient_Work() {
	serverURL, stop := startServer()
	defer stop()

	ctx := context.Background() // A service would use signal.NotifyContext.
	c, err := client.New(serverURL, client.Options{})
	check(err)
	defer c.Close()
	_, err = c.CreateQueue(ctx, "jobs", client.Settings{})
	check(err)
	_, err = c.Send(ctx, "jobs", client.Message{Payload: []byte("photo 7")})
	check(err)

	options := client.WorkOptions{Concurrency: 4, UntilEmpty: true}
	check(c.Work(ctx, "jobs", options, func(_ context.Context, job client.Delivery) error {
		fmt.Println("resizing", string(job.Payload))
		return nil
	}))
	// Output: resizing photo 7
}
