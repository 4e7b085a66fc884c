FROM golang:1.25-alpine AS build
WORKDIR /src
COPY go.* *.go ./
RUN CGO_ENABLED=0 go build -o /hook .

FROM scratch
COPY --from=build /hook /hook
USER 65532
CMD ["/hook"]
