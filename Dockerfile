FROM debian:bookworm-slim AS build
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv ca-certificates postgresql-common
RUN python3 -m venv --without-pip /opt/postbox && python3 -m venv /opt/installer
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY postbox postbox
RUN /opt/installer/bin/pip --python /opt/postbox/bin/python install --no-cache-dir --constraint constraints.txt pip .

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        python3 ca-certificates tini fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
        postgresql-client-15 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /app --shell /usr/sbin/nologin postbox
# Backups need a client of the server's version, and Debian has only 15. It does ship the key of
# PostgreSQL's own repository, which has the others. With no versions, that is not contacted.
ARG NEWER_CLIENTS="16 17 18"
COPY --from=build /usr/share/postgresql-common/pgdg/apt.postgresql.org.gpg /usr/share/keyrings/
RUN if [ -n "$NEWER_CLIENTS" ]; then \
        echo "deb [signed-by=/usr/share/keyrings/apt.postgresql.org.gpg]" \
            "https://apt.postgresql.org/pub/repos/apt bookworm-pgdg main" \
            > /etc/apt/sources.list.d/pgdg.list \
        && apt-get update \
        && apt-get install -y --no-install-recommends \
            $(printf 'postgresql-client-%s ' $NEWER_CLIENTS) \
        && rm -rf /var/lib/apt/lists/*; \
    fi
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
