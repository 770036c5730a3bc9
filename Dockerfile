FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv ca-certificates
RUN python3 -m venv --without-pip /opt/postbox && python3 -m venv /opt/installer
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY postbox postbox
RUN /opt/installer/bin/pip --python /opt/postbox/bin/python install --no-cache-dir --constraint constraints.txt pip .

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        python3 ca-certificates tini fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /app --shell /usr/sbin/nologin postbox
COPY --from=build /opt/postbox /opt/postbox
# A private database would vanish with the container, so DATABASE_URL is required.
ENV PATH=/opt/postbox/bin:$PATH POSTBOX_HTTP__HOST=0.0.0.0 POSTBOX_DATABASE__PRIVATE=false
WORKDIR /app
USER 10001
EXPOSE 8080
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["postbox", "health"]
# tini passes signals on, and reaps the child processes that jobs leave behind.
ENTRYPOINT ["tini", "--", "postbox"]
CMD ["serve"]
