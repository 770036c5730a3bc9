"""python confirm_order.py EMAIL QUANTITY: stores an order, and prints its batch's id."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

import orders

from postbox import Postbox, batch


async def confirm_order(box: Postbox, email: str, quantity: int) -> int:
    async with box.db.acquire() as connection, connection.transaction():
        insert = "insert into orders (email, quantity) values ($1, $2) returning id"
        order = await connection.fetchval(insert, email, quantity)
        await box.dispatch(orders.ProcessPayment(order_id=order), connection=connection)
        await box.dispatch(orders.SendOrderConfirmationEmail(order_id=order), connection=connection)
        fulfilment = batch(
            orders.ProcessInvoice(order_id=order),
            orders.UpdateInventory(order_id=order),
            orders.NotifyWarehouse(order_id=order),
            then=orders.SendOrderReadyNotification(order_id=order),
            catch=orders.ReportOrderTrouble(order_id=order),
            name=f"order {order}",
        )
        return await box.dispatch(fulfilment, connection=connection)


async def main(url: str, email: str, quantity: int) -> None:
    async with Postbox.connect(url) as box:
        await box.db.execute(Path(__file__).with_name("schema.sql").read_text())
        print(await confirm_order(box, email, quantity))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("email")
    parser.add_argument("quantity", type=int)
    args = parser.parse_args()
    url = os.environ.get("DATABASE_URL") or sys.exit("Set DATABASE_URL=$(postbox database:url)")
    asyncio.run(main(url, args.email, args.quantity))
