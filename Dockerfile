FROM debian:bookworm-slim AS build
WORKDIR /src
COPY scripts/install-packages scripts/packages.txt scripts/
RUN scripts/install-packages build
COPY . .
RUN scripts/build build sherd && strip --strip-debug build/sherd
# The packages that own the libraries which the binary loads, so that no second list is kept.
RUN ldd build/sherd | awk '$2 == "=>" { print "*/" $1 }' | xargs dpkg-query --search \
    | cut -d: -f1 | sort -u >runtime-packages

FROM debian:bookworm-slim
COPY --from=build /src/runtime-packages /tmp/
RUN apt-get update && xargs apt-get install -y --no-install-recommends </tmp/runtime-packages \
    && rm -rf /var/lib/apt/lists/* /tmp/runtime-packages \
    && useradd --system --uid 999 --user-group --home-dir /data sherd \
    && install -d -o sherd -g sherd /data
COPY --from=build /src/build/sherd /usr/local/bin/
USER 999:999
WORKDIR /data
VOLUME /data
EXPOSE 6379
ENTRYPOINT ["sherd"]
