package lab

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
)

// Balancer is a TCP load balancer in front of kube-apiserver. The adapters' watches go through it.
type Balancer struct {
	address string

	mu sync.Mutex
	// healthy ends when the balancer loses its backend, and with it every connection.
	healthy context.Context
	fail    context.CancelFunc
}

// Break makes the balancer close its connections, and each new one as soon as it has accepted it.
func (b *Balancer) Break() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fail()
}

// Mend undoes Break.
func (b *Balancer) Mend() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.healthy, b.fail = context.WithCancel(context.Background())
}

func (l *Lab) startBalancer() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	b := &Balancer{address: listener.Addr().String()}
	b.Mend()
	l.Balancer = b
	context.AfterFunc(l.ctx, func() {
		listener.Close()
		b.Break()
	})
	l.tasks.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.forward(client, strings.TrimPrefix(l.Config.Host, "https://"))
		}
	})
	return nil
}

func (b *Balancer) forward(client net.Conn, backend string) {
	defer client.Close()
	b.mu.Lock()
	healthy := b.healthy
	b.mu.Unlock()
	upstream, err := new(net.Dialer).DialContext(healthy, "tcp", backend)
	if err != nil {
		// Closing before the client has spoken would reset the connection, which is an error that it can see.
		_, _ = client.Read(make([]byte, 1<<16))
		return
	}
	defer upstream.Close()
	stop := context.AfterFunc(healthy, func() { upstream.Close() })
	defer stop()
	splice(client, upstream)
}

// splice copies both ways until either side ends.
func splice(client io.ReadWriter, upstream net.Conn) {
	go func() {
		_, _ = io.Copy(upstream, client)
		upstream.Close()
	}()
	_, _ = io.Copy(client, upstream)
}
