package refused

import (
	"context"
	crand "crypto/rand"
	"fmt"
	"math/rand"
	rand2 "math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	clock "time"

	"example.com/libs/pay"
	"example.com/libs/uuid"
	"github.com/sagagen/sagagen/runtime/saga"
)

//saga:workflow
func World(ctx saga.Context, t clock.Time) error {
	clock.Now()                                               // want reads the clock: World → time.Now
	_ = clock.Since(t)                                        // want reads the clock
	clock.Sleep(1)                                            // want waits on the clock: World → time.Sleep
	<-clock.After(1)                                          // want waits on the clock
	t.In(clock.Local)                                         // want time zone: World → clock.Local
	t.Local()                                                 // want time zone
	clock.Unix(1, 0).Format("15")                             // want time zone
	_, cancel := context.WithTimeout(context.Background(), 1) // want waits on the clock
	cancel()
	rand.Intn(3)                                 // want uses random numbers: World → rand.Intn
	rand2.N(3)                                   // want uses random numbers
	crand.Text()                                 // want uses random numbers
	_ = crand.Reader                             // want uses random numbers
	rand.New(rand.NewSource(clock.Now().Unix())) // want reads the clock
	uuid.New()                                   // want makes a new id: World → uuid.New
	os.Getenv("A")                               // want reads the environment: World → os.Getenv
	_ = os.Args                                  // want reads the environment
	os.ReadFile("a")                             // want uses files: World → os.ReadFile
	filepath.Glob("*")                           // want uses files
	fmt.Scan()                                   // want uses files
	net.Dial("tcp", "")                          // want uses the network: World → net.Dial
	pay.Charge(context.TODO())                   // want does I/O: World → pay.Charge
	new(pay.Client).Balance()                    // want does I/O: World → pay.Client.Balance
	os.Exit(1)                                   // want ends the worker
	return StartOther(context.TODO())            // want calls the engine: World → StartOther → bind.Start
}

//saga:workflow
func Concurrent(ctx saga.Context) error {
	ch := make(chan int) // want uses a channel: Concurrent → make(chan int)
	go func() {}()       // want starts a goroutine
	ch <- 1              // want uses a channel
	<-ch                 // want uses a channel
	for range ch {       // want uses a channel
	}
	select { // want uses select
	case <-ch:
		clock.Now() // want reads the clock
	default:
	}
	close(ch) // want uses a channel
	var guarded struct{ sync.Mutex }
	guarded.Lock() // want synchronises with other goroutines: Concurrent → sync.Mutex.Lock
	var wg sync.WaitGroup
	wg.Go(nil) // want starts a goroutine
	var n atomic.Int64
	n.Add(1) // want synchronises
	return nil
}

//saga:workflow
func Ignored(ctx saga.Context) error {
	clock.Now() //saga:ignore silences this line, and not the next
	clock.Now() // want reads the clock
	//saga:ignore silences the next line only
	clock.Now()
	clock.Now() // want reads the clock
	/* want reason */ //saga:ignore
	clock.Now()       // want reads the clock
	return nil
}

type doer interface {
	Do(*http.Request) (*http.Response, error)
}

//saga:workflow
func BehindInterface(ctx saga.Context) error {
	var d doer = &http.Client{} // want uses the network: BehindInterface → http.Client.Do
	_, err := d.Do(nil)
	return err
}

func due(ms int64) clock.Time { return clock.UnixMilli(ms) } // want time zone: Zones → due → time.UnixMilli

//saga:workflow
func Zones(ctx saga.Context) (string, error) {
	at := clock.Unix(1, 0) // want time zone: Zones → time.Unix | call UTC
	if at.IsZero() {
		return at.Format("15"), nil
	}
	clock.Unix(1, 0).Add(1).AddDate(0, 0, 1)     // want time zone
	_ = struct{ T clock.Time }{clock.Unix(1, 0)} // want time zone
	return due(1).String(), nil
}
