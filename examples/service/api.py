"""A FastAPI service that stores a parcel and queues its quote in one transaction."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

import psycopg
from fastapi import Depends, FastAPI, HTTPException, Request
from quotes import Parcel, PriceParcel, Quote
from sqlalchemy import BigInteger
from sqlalchemy.exc import IntegrityError
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from postbox import JobFailed, Postbox


class Base(DeclarativeBase):
    pass


class Shipment(Base):
    __tablename__ = "shipments"

    reference: Mapped[str] = mapped_column(primary_key=True)
    job: Mapped[int] = mapped_column(BigInteger)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
    url = os.environ["DATABASE_URL"]
    engine = create_async_engine(
        "postgresql+psycopg://", async_creator=lambda: psycopg.AsyncConnection.connect(url)
    )
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    async with Postbox.connect(url) as box:
        yield {"box": box, "engine": engine}
    await engine.dispose()


async def get_box(request: Request) -> Postbox:
    box: Postbox = request.state.box
    return box


async def get_session(request: Request) -> AsyncIterator[AsyncSession]:
    async with AsyncSession(request.state.engine) as session:
        yield session


Box = Annotated[Postbox, Depends(get_box)]
Session = Annotated[AsyncSession, Depends(get_session)]
app = FastAPI(lifespan=lifespan)


@app.post("/shipments/{reference}", status_code=202)
async def ship(reference: str, parcel: Parcel, box: Box, session: Session) -> None:
    try:
        async with session.begin():
            job_id = await box.dispatch(PriceParcel(parcel=parcel), connection=session)
            session.add(Shipment(reference=reference, job=job_id))
    except IntegrityError:  # the job was rolled back with the row
        raise HTTPException(409, "That reference is taken.") from None


@app.get("/shipments/{reference}/quote")
async def quote(reference: str, box: Box, session: Session) -> Quote:
    shipment = await session.get(Shipment, reference)
    await session.close()  # so that the wait below holds no connection
    if shipment is None:
        raise HTTPException(404, "There is no such shipment.")
    try:
        return await box.result(shipment.job, PriceParcel, timeout=2)
    except TimeoutError:
        raise HTTPException(503, "The quote is not ready.", {"Retry-After": "1"}) from None
    except JobFailed:
        raise HTTPException(422, "This parcel cannot be priced.") from None
