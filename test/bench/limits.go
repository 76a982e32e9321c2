package main

import (
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// limits sends replies that would never end to an adapter under a memory cap.
func (b *bench) limits() error {
	prlimit, err := exec.LookPath("prlimit")
	if err = errors.Join(err, b.addPods(0, podsPerWorkload, gpusPerPod)); err != nil {
		return err
	}
	padding, samples := strings.Repeat("x", 1<<16), ""
	for i := range 1000 {
		samples += fmt.Sprintf(`,[%d,"1"]`, time.Now().Unix()-1000+int64(i))
	}
	fmt.Println("| Endless reply | Refused after | Peak memory |\n|---|--:|--:|")
	for _, test := range []struct{ name, start, repeat string }{
		{"one label", `{"metric":{"a":"`, padding + "%d"},
		{"bytes", "", `{"metric":{"a":"` + padding + `%d"},"values":[[1,"1"]]},`},
		{"long pod names", "", `{"metric":{"namespace":"a","pod":"` + padding + `%d"},"values":[[1,"1"]]},`},
		{"series", "", `{"metric":{"UUID":"%d"},"values":[[1,"1"]]},`},
		{"samples", "", `{"metric":{"UUID":"%d"},"values":[` + samples[1:] + "]},"},
	} {
		address, err := b.ServeTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasPrefix(r.FormValue("query"), "DCGM_FI_DEV_GPU_UTIL[") {
				b.fleet.ServeHTTP(w, r)
				return
			}
			w.Header().Set("Content-Encoding", "gzip")
			zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
			_, err := fmt.Fprint(zipped, `{"status":"success","data":{"resultType":"matrix","result":[`, test.start)
			for i := 0; err == nil; i++ { // until the adapter hangs up
				_, err = fmt.Fprintf(zipped, test.repeat, i)
			}
		}))
		if err != nil {
			return err
		}
		a, err := b.start("https://"+address, prlimit, fmt.Sprint("--data=", 1<<30), filepath.Join(b.Root, "bin", "gpu-metrics-adapter"))
		if err != nil {
			return err
		}
		start := time.Now()
		if err := b.Await(time.Minute, func() error {
			if _, err := a.get(utilizationPath(0)); err == nil || !strings.Contains(err.Error(), "over the adapter's limits") {
				return errors.Join(fmt.Errorf("%s: not refused", test.name), err)
			}
			return nil
		}); err != nil {
			return err
		}
		fmt.Printf("| %s | %.1f s | %.0f MiB |\n", test.name, time.Since(start).Seconds(), a.memoryMiB("VmHWM"))
		a.Kill()
	}
	return nil
}
