# The daemon's image. It runs as any user, on a read-only root, and needs no temporary folder.
# `make bench` measures on the version of Python that is named here.
ARG BASE=python:3.14-slim

FROM ${BASE} AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY metacontroller metacontroller
RUN python -m venv --without-pip /opt/metacontroller
RUN python -m pip --python /opt/metacontroller/bin/python install --no-cache-dir --no-compile --constraint constraints.txt .
# Nothing can cache bytecode at run time, and compiling at every start takes seconds. Unchecked hashes stay
# valid when a builder resets file times.
RUN python -m compileall -q --invalidation-mode unchecked-hash /opt/metacontroller/lib
# The sources may have been checked out under a strict umask.
RUN chmod -R a+rX /opt/metacontroller

FROM ${BASE}
# The base image ships the standard library without bytecode.
RUN python -m compileall -q --invalidation-mode unchecked-hash -x '/(site-packages|test|tests)/' "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
COPY --from=build /opt/metacontroller /opt/metacontroller
RUN ln -s /opt/metacontroller/bin/metacontroller /usr/bin/metacontroller
# The kubeconfig library asks for a home folder on import, and an arbitrary UID has no entry in /etc/passwd.
ENV HOME=/ PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8081 9999
# CMD and not ENTRYPOINT, so that `docker run IMAGE /usr/bin/metacontroller FLAGS` works.
CMD ["/usr/bin/metacontroller"]
