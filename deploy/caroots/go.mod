module github.com/atoll-federation/atoll/deploy/caroots

go 1.26.0

require golang.org/x/crypto/x509roots/fallback v0.0.0-20261030153154-30a33513ff6d
