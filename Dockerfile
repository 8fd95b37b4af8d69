# Stable Debian has neither GCC 16 nor CMake 4.4. Only these come from conda-forge; the libraries are Debian's.
FROM mambaorg/micromamba:2 AS toolchain
USER root
# GCC's added specs would make the binary look for libraries in /opt/gcc.
RUN micromamba create --yes --quiet -p /opt/gcc -c conda-forge gcc=16 && rm /opt/gcc/lib/gcc/*/*/specs \
    && micromamba create --yes --quiet -p /opt/cmake -c conda-forge cmake=4.4

FROM debian:bookworm-slim AS build
WORKDIR /src
COPY scripts/install-packages scripts/packages.txt scripts/
RUN scripts/install-packages build
COPY --from=toolchain /opt/gcc /opt/gcc
COPY --from=toolchain /opt/cmake /opt/cmake
ENV PATH=$PATH:/opt/gcc/bin:/opt/cmake/bin CFLAGS=--sysroot=/
COPY . .
RUN scripts/build build sherd && strip --strip-debug build/sherd
# The packages that own the libraries which the binary loads, so that no second list is kept.
RUN ldd build/sherd | awk '$2 == "=>" { print "*/" $1 }' | xargs dpkg-query --search \
    | cut -d: -f1 | sort -u >runtime-packages

FROM debian:bookworm-slim
COPY --from=build /src/runtime-packages /tmp/
# The chart's scripts speak TLS through the openssl command.
RUN apt-get update && xargs apt-get install -y --no-install-recommends openssl </tmp/runtime-packages \
    && apt-get clean && rm -rf /var/lib/apt/lists/* /tmp/runtime-packages \
    && groupadd --system --gid 999 sherd && useradd --system --uid 999 --gid 999 --home-dir /data sherd \
    && install -d -o sherd -g sherd /data
COPY --from=build /src/build/sherd /src/deploy/image/ /usr/local/bin/
USER 999:999
WORKDIR /data
VOLUME /data
ENV SHERD_HTTP_PORT=9121 SHERD_HTTP_BIND=127.0.0.1
EXPOSE 6379
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["sherd-healthcheck"]
ENTRYPOINT ["sherd-entrypoint"]
