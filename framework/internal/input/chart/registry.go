package chart

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"

	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/registry"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"

	"github.com/skewwalk/skewwalk/framework/internal/input/download"
	"github.com/skewwalk/skewwalk/internal/await"
)

func pull(ctx context.Context, ref Reference) ([]byte, error) {
	keeping := download.ForOffline
	if strings.Contains(ref.Chart, "@sha256:") {
		keeping = download.ForGood
	}
	if name := path.Base(ref.Chart); !strings.Contains(name, ":") && !isExact(ref.Version) {
		tags, err := tagsOf(ctx, ref)
		if err != nil {
			return nil, err
		}
		tag, err := highest(tags, ref)
		if err != nil {
			return nil, download.Error{URL: download.Redact(ref.Chart), Err: err}
		}
		ref.Chart, ref.Version = ref.Chart+":"+tag, ""
	}
	return download.From(ctx).Fetch(ref.Chart, ref.Version, keeping, func() ([]byte, error) { return orPlainHTTP(ctx, ref, pullNow) })
}

// orPlainHTTP tries again without TLS on loopback.
func orPlainHTTP(ctx context.Context, ref Reference, request func(context.Context, Reference) ([]byte, error)) ([]byte, error) {
	data, err := request(ctx, ref)
	address, _ := url.Parse(ref.Chart) // The request has parsed it, if it got this error.
	if errors.Is(err, http.ErrSchemeMismatch) && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()) {
		ref.PlainHTTP = true
		return request(ctx, ref)
	}
	return data, err
}

func pullNow(ctx context.Context, ref Reference) ([]byte, error) {
	address, err := url.Parse(ref.Chart)
	if err != nil {
		return nil, errors.New("it is not a valid URL")
	}
	options := []registry.ClientOption{
		registry.ClientOptHTTPClient(download.Client(http.DefaultTransport, MaxDownload)), registry.ClientOptEnableCache(true),
		registry.ClientOptCredentialsFile(cli.New().RegistryConfig),
	}
	if ref.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	if err != nil {
		return nil, err
	}
	result, err := await.Interruptibly(ctx, func() (*registry.PullResult, error) {
		_, exact, err := client.ValidateReference(ref.Chart, ref.Version, address)
		if err != nil {
			return nil, err
		}
		return client.Pull(strings.TrimPrefix(exact.String(), "oci://"))
	})
	if err != nil {
		return nil, err
	}
	return result.Chart.Data, nil
}

// tagsOf does not use Helm's own list, which drops the tags that begin with v.
func tagsOf(ctx context.Context, ref Reference) ([]string, error) {
	listing, err := download.From(ctx).Fetch(ref.Chart, "tags", download.ForOffline, func() ([]byte, error) { return orPlainHTTP(ctx, ref, listTags) })
	return strings.Fields(strings.ReplaceAll(string(listing), "_", "+")), err
}

func listTags(ctx context.Context, ref Reference) (listing []byte, _ error) {
	repository, err := remote.NewRepository(strings.TrimPrefix(ref.Chart, "oci://"))
	if err != nil {
		return nil, err
	}
	var store credentials.Store
	if store, err = credentials.NewStore(cli.New().RegistryConfig, credentials.StoreOptions{}); err != nil {
		return nil, err
	}
	if docker, err := credentials.NewStoreFromDocker(credentials.StoreOptions{}); err == nil {
		store = credentials.NewStoreWithFallbacks(store, docker)
	}
	repository.PlainHTTP = ref.PlainHTTP
	repository.Client = &auth.Client{Client: download.Client(http.DefaultTransport, MaxDownload), Credential: credentials.Credential(store)}
	err = repository.Tags(ctx, "", func(tags []string) error {
		listing = append(listing, strings.Join(tags, "\n")+"\n"...)
		return nil
	})
	return listing, err
}
